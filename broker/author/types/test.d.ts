// Types for a plugin's tests, which `switchboard plugin test` runs.

declare module "switchboard/test" {
  import type { Delay, ErrorCode } from "switchboard";

  export type Body = (t: Test) => unknown;

  /** Declares a test. Each gets a new worker for the plugin, and new state. */
  export const test: ((name: string, body: Body) => void) & { skip(name: string, body: Body): void };
  /** Runs at the start of each test in the file. */
  export function beforeEach(body: Body): void;

  /** A reply that never comes, a connection that cannot be made, or one that breaks after the request has left. */
  export function fault(kind: "timeout" | "unreachable" | "reset"): Fault;
  /** The provider fails with this error. */
  export function fault(code: ErrorCode, message?: string, options?: FaultOptions): Fault;

  export interface Fault {
    readonly answer: unknown;
  }

  export interface FaultOptions {
    hint?: string | null | undefined;
    retryAfter?: number | null | undefined;
  }

  export interface Test {
    /** Calls a command through the gate, and gives its result. An error fails the test. */
    call(command: string, args?: object, options?: CallOptions): Promise<any>;
    /** Calls a command that must fail, with this code or these fields, and gives its error. */
    fails(command: string, args?: object, expected?: ErrorCode | object, options?: CallOptions): Promise<CallError>;
    /** Makes the call that `plugin run --record` saved, with the replies that it got. */
    replay(fixture: Fixture): Promise<any>;

    /** Expects a request, such as `GET /notes/*?page=2`, once for each reply. */
    fetch(route: string, ...replies: Replying<HttpRequest, HttpReply | Response>[]): Expected;
    /** Expects a request to a host capability, such as `mcp.callTool`, once for each reply. */
    host(name: string, ...replies: Replying<any, {} | null>[]): Expected;

    /** Every secret of the manifest starts as `test-secret-<key>`. `null` deletes one. */
    secret(key: string, value: string | null): Promise<void>;
    /** A plugin with an OAuth login starts with the access token `test-access-token`. */
    logIn(accessToken: string, refreshToken?: string): Promise<void>;
    logOut(): Promise<void>;
    /** One of the instance's settings. `null` unsets it. */
    config(key: string, value: unknown): Promise<void>;
    /** One of the daemon's settings, such as `time-zone` or `file-size`. */
    setting(key: string, value: string | number): Promise<void>;
    /** Replaces the policy, in running calls too. */
    policy(policy: Policy): Promise<void>;
    readonly clock: Clock;

    /** What has reached the network so far, credentials included. */
    readonly requests: HttpRequest[];
    readonly hostRequests: HostRequest[];
    events(): Promise<{ name: string; payload: any }[]>;
    /** The records of calls and of secrets, oldest first, as `switchboard audit --json` has them. */
    audit(): Promise<Record<string, any>[]>;
    /** The lines that the plugin has printed. */
    logs(): Promise<string[]>;
  }

  /** It starts at 2026-01-15T12:00:00Z, and moves only when the test says so or the plugin waits. */
  export interface Clock {
    now(): Promise<Date>;
    set(time: string | Date): Promise<void>;
    /** Runs each timer that comes due on the way. An error fails the test, unless `fails` has its code or fields. */
    advance(delay: Delay, options?: { fails?: ErrorCode | object }): Promise<void>;
  }

  export interface CallOptions {
    dryRun?: boolean | undefined;
    idempotencyKey?: string | undefined;
  }

  export interface CallError {
    code: ErrorCode;
    message: string;
    hint: string | null;
    retryable: boolean;
    retryAfter?: number;
    writesDone?: number;
  }

  export type Replying<Request, Reply> = Reply | Fault | ((request: Request) => Reply | Fault | Promise<Reply | Fault>);

  export interface Expected {
    /** Gives the last reply any number of times, or never. */
    always(): void;
  }

  /** It has at most one body. */
  export interface HttpReply {
    /** 200 if left out. */
    status?: number;
    headers?: Record<string, string | number>;
    json?: unknown;
    text?: string;
    bytes?: Uint8Array | ArrayBuffer;
    base64?: string;
  }

  export interface HttpRequest {
    method: string;
    url: string;
    /** Still percent-encoded. */
    path: string;
    query: Record<string, string | string[]>;
    /** By their names in lower case. */
    headers: Record<string, string>;
    /** The body, if it is text. */
    text?: string;
    /** The body, if it is not. */
    bytes?: Uint8Array;
    /** The body, if its type is JSON. */
    json?: any;
    /** The body, if it is a URL-encoded form. */
    form?: Record<string, string | string[]>;
  }

  export interface HostRequest {
    name: string;
    params: any;
  }

  /** An instance's entry in `policy.json`. */
  export interface Policy {
    enabled?: boolean;
    paused?: boolean;
    readOnly?: boolean;
    disabledCommands?: string[];
    only?: string[];
    /** Such as `storage` or `fetch.write`. */
    disabledCapabilities?: string[];
    askWrites?: boolean;
    ask?: string[];
    /** Such as `{ send: "10/hour" }`, with `*` for all commands together. */
    limits?: Record<string, string>;
  }

  export interface Fixture {
    time: string;
    timeZone: string;
    config: Record<string, unknown>;
    command: string;
    args: { value: unknown; files?: any[] };
    dryRun?: boolean;
    exchanges: {
      fetch?: string;
      host?: string;
      reply?: any;
      error?: { code: string; message: string } & FaultOptions;
    }[];
    /** What the command gave, with each file as its name. */
    result?: any;
    error?: { code: string };
  }

  export const expect: ((actual: unknown) => Matchers & { not: Matchers }) & {
    /** In an expected value: anything of this type, such as `String`. */
    any(type: Function): any;
    /** In an expected value: an object with at least these fields, each equal as a whole. */
    objectContaining(part: object): any;
  };

  /** In an expected value, a regular expression stands for any text that it matches. */
  export interface Matchers {
    toBe(expected: unknown): void;
    toEqual(expected: unknown): void;
    /** As `toEqual`, but objects may have more fields, at any depth. */
    toMatchObject(expected: object): void;
    /** A part of a text, or this very item of a list. */
    toContain(part: unknown): void;
    /** An item that equals this one. */
    toContainEqual(item: unknown): void;
    toMatch(pattern: string | RegExp): void;
    toHaveLength(length: number): void;
    toBeGreaterThan(bound: number): void;
    toBeLessThan(bound: number): void;
    toBeNull(): void;
    toBeUndefined(): void;
    toBeDefined(): void;
    toBeTruthy(): void;
  }
}
