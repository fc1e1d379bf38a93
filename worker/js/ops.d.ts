// What the prelude uses of deno_core, and the ops of worker/src/engine. Other extensions add to `Core` and `Ops`.

declare module "ext:core/mod.js" {
  import type { ErrorCode } from "switchboard";

  export const core: Core;

  export interface Core {
    ops: Ops;
    print(text: string, toStandardError: boolean): void;
    getAsyncContext(): unknown;
    setAsyncContext(context: unknown): void;
    setReportExceptionCallback(report: (error: unknown) => void): void;
    setUnhandledPromiseRejectionHandler(handle: (promise: Promise<unknown>, reason: unknown) => boolean): void;
  }

  export interface Ops {
    op_abort_request(id: number): void;
    op_answer(call: number, response: Record<string, Outcome>): void;
    op_check_code(code: string): void;
    op_milliseconds(text: string): number;
    op_next_job(): Promise<Job>;
    op_out_of_memory(): WireError;
    op_prepare_plugin(file: string, source: string): [evaluate: (code: string) => Module, code: string];
    op_request(call: number, id: number, request: object): Promise<Outcome>;
    op_void_async_deferred(): Promise<void>;
  }

  /** Runs a plugin's top level, and gives its default export. */
  export type Module = (meta: { url: string }) => Promise<any>;

  export type Job = LoadJob | InvokeJob | { kind: "cancel"; id: number } | { kind: "idle" };

  export interface LoadJob {
    kind: "load";
    id: number;
    file: string;
    source: string;
  }

  export interface InvokeJob {
    kind: "invoke";
    id: number;
    command: string;
    args: Payload;
    config: string;
    timeZone: string;
    virtualTime: number | null;
  }

  export interface Payload {
    json: string;
    files: { pointer: string; name: string; mediaType: string; bytes: Uint8Array }[];
  }

  /** A Rust `Result`. */
  export type Outcome = { Ok: unknown } | { Err: WireError };

  export interface WireError {
    code: ErrorCode;
    message: string;
    hint?: string | null;
    retryAfter?: number | null;
  }
}
