// What the web globals use of deno_core, and the ops of worker/web/src.

declare module "ext:core/mod.js" {
  export interface Core {
    cancelTimer(timer: object): void;
    compileFunction(
      source: string,
      specifier: string,
      hostOptions: undefined,
      parameters: string[],
    ): [body: Function, error: { thrown: unknown } | null];
    createTimer(callback: () => void, delay: number, args: undefined, repeat: boolean, keepAlive: boolean): object;
    getPromiseDetails(promise: unknown): [state: 0 | 1 | 2, result: unknown];
    isBoxedPrimitive(value: unknown): boolean;
    isPromise(value: unknown): boolean;
    isTypedArray(value: unknown): boolean;
    tryClose(resource: number): void;
  }

  export interface Ops {
    op_encode(text: string): Uint8Array;
    op_web_collate(description: string, left: string, right: string): number;
    op_web_decode(encoding: string, bytes: Uint8Array, fatal: boolean, keepBom: boolean): string;
    op_web_decode_chunk(decoder: number, bytes: Uint8Array, fatal: boolean, last: boolean): string;
    op_web_decoder(encoding: string, keepBom: boolean): number;
    op_web_digest(hash: string, data: Uint8Array): Uint8Array;
    op_web_encode_into(text: string, target: Uint8Array): [read: number, written: number];
    op_web_encoding(label: string): string;
    op_web_file(path: string): string;
    op_web_find(haystack: Uint8Array, needle: Uint8Array): number;
    op_web_form_parse(bytes: Uint8Array): string;
    op_web_hmac(hash: string, key: Uint8Array, data: Uint8Array): Uint8Array;
    op_web_locale(tag: string, subtags: "maximize" | "minimize" | ""): string;
    op_web_now(): number;
    op_web_plural(tag: string, ordinal: boolean, numeral: string): string;
    op_web_random(bytes: Uint8Array): void;
    op_web_segment(text: string, granularity: string): string;
    op_web_url_parse(input: string, base: string | null): string | null;
    op_web_url_set(href: string, component: string, value: string): string;
    op_web_will_fill(buffer: Uint8Array): void;
    op_web_zone_name(name: string): string;
    op_web_zone_offset(name: string, epochSeconds: number): number;
  }
}
