// What the generator uses of Node.

declare module "node:fs" {
  export function readFileSync(path: string, encoding: "utf8"): string;
  export function writeFileSync(path: URL, text: string): void;
}

declare module "node:process" {
  export const versions: Record<string, string>;
}
