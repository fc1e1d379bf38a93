// Types for plugin authors. In JavaScript: /** @import { Host, Plugin } from "switchboard" */

declare module "switchboard" {
  /** A plugin's default export. */
  export interface Plugin {
    /** One function for each command in the manifest. */
    commands: Record<string, Command>;
  }

  /**
   * `args` has passed the command's input schema, and a property of format `binary` is a `File`.
   * The result is anything that JSON holds, with a `Blob` or `File` wherever bytes belong.
   */
  export type Command<Args = any> = (args: Args, host: Host) => unknown;

  /** All that a command can do to the world. It works only until that call ends. */
  export interface Host {
    /** The instance's settings. */
    readonly config: Record<string, any>;
    /** The user's zone, such as `Europe/Paris`. A plugin's own `Date`s are in UTC. */
    readonly timeZone: string;
    /** Aborts when the call is cancelled, or fails while its command is still running. */
    readonly signal: AbortSignal;
    /** Makes an error to throw, for the right exit status and next step. */
    error(code: ErrorCode, message: string, options?: ErrorOptions): HostError;
    /** Tells a person at a terminal how far the call has come. */
    progress(message: string, amounts?: { done?: number; total?: number }): void;
    /** Records the event `<plugin>.<name>`. Needs the `emit` capability. */
    emit(name: string, payload?: unknown): Promise<void>;
    /**
     * The web's `fetch`, for the hosts in the manifest's `network`, with its `credentials` attached. A refusal or a
     * network failure throws a `HostError`. Pass it to libraries as their `fetch` option. Needs the `fetch` capability.
     */
    fetch(input: string | URL | Request, init?: RequestInit): Promise<Response>;
    /** Needs the `mcp` capability, and the manifest's `mcp` field. */
    readonly mcp: Mcp;
    /** Needs the `secrets` capability. */
    readonly secrets: Secrets;
    /** Needs the `storage` capability. */
    readonly storage: Storage;
    /** Needs the `timers` capability. */
    readonly timers: Timers;
  }

  /** The plugin's own MCP server. Results are as the protocol defines them, and lists hold every page. */
  export interface Mcp {
    /** Calls a pinned tool, which is a write unless it has `readOnlyHint: true`. A result with `isError` throws. */
    callTool(name: string, args?: object): Promise<{ content: McpObject[]; structuredContent?: any }>;
    listResources(): Promise<McpObject[]>;
    listResourceTemplates(): Promise<McpObject[]>;
    readResource(uri: string): Promise<{ contents: McpObject[] }>;
    listPrompts(): Promise<McpObject[]>;
    getPrompt(name: string, args?: Record<string, string>): Promise<{ description?: string; messages: McpObject[] }>;
  }

  export type McpObject = Record<string, any>;

  export interface Secrets {
    /** The instance's own secret, or `null`. Those that `credentials` name cannot be read. */
    get(key: string): Promise<string | null>;
  }

  /** JSON values that are private to the instance. A read command may change them. */
  export interface Storage {
    /** The value, or `null`. */
    get<Value = any>(key: string): Promise<Value | null>;
    set(key: string, value: unknown): Promise<void>;
    /** Says whether the key was there. */
    delete(key: string): Promise<boolean>;
    /** The keys that start with `prefix`, in order. */
    list(prefix?: string): Promise<string[]>;
  }

  /** Milliseconds, or text such as `90s`, `5m` or `1h 30m`. */
  export type Delay = number | string;

  export interface Timers {
    /** Waits within this call and its time limit. */
    sleep(delay: Delay): Promise<void>;
    /** Calls one of this plugin's commands once, later. It replaces any timer of the same name. */
    after(name: string, delay: Delay, command: string, args?: object): Promise<void>;
    /** As `after`, but again and again until it is cancelled. */
    every(name: string, interval: Delay, command: string, args?: object): Promise<void>;
    /** Says whether the timer was set. */
    cancel(name: string): Promise<boolean>;
  }

  /** What `host.error` makes and a refused host call throws. */
  export interface HostError extends Error {
    readonly code: ErrorCode;
    hint: string | undefined;
    readonly retryAfter: number | undefined;
  }

  export interface ErrorOptions {
    /** The next step for the caller. */
    hint?: string | null | undefined;
    /** Seconds until another try can succeed. A `Retry-After` header's text will do. */
    retryAfter?: number | string | null | undefined;
  }

  export type ErrorCode =
    | "failed"
    | "not_found"
    | "conflict"
    | "unavailable"
    | "unsupported"
    | "cancelled"
    | "internal"
    | "usage"
    | "unknown_plugin"
    | "unknown_command"
    | "invalid_arguments"
    | "invalid_manifest"
    | "undeclared"
    | "denied"
    | "not_operator"
    | "wrong_platform"
    | "unverified"
    | "damaged"
    | "needs_confirmation"
    | "needs_approval"
    | "disabled"
    | "paused"
    | "needs_config"
    | "needs_secret"
    | "needs_login"
    | "needs_permission"
    | "limit"
    | "timeout"
    | "rate_limited"
    | "worker_died"
    | "unreachable"
    | "outcome_unknown";
}
