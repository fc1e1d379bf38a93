// Uses four real libraries, so that their output in a worker can be compared with their output in Node.

import hljs from "highlight.js";
import { marked } from "marked";
import YAML from "yaml";
import { z } from "zod";

const DOCUMENT = `
defaults: &defaults { retries: 3, ratio: 0.25 }
services:
  - name: café ☕
    url: https://bücher.example/path?q=1
    owner: someone@example.com
    since: 2026-03-29T01:30:00Z
    limits: *defaults
  - name: ""
    url: not a url
    owner: nobody
    since: yesterday
    limits: { retries: -1.5 }
notes: |
  # Notes 😀
  Some *emphasis*, a [link](https://example.com/a_(b)) and \`import x from 'y'\`.

  | a | b |
  | - | -: |
  | 1 | <2> |
`;

const SAMPLES = [
  "import x from 'react'; export default async function f(a = /[\"']/g) { return `${a}`; }",
  "def greet(name: str) -> None:\n    print(f'hello {name}')  # comment",
  'fn main() { let names: Vec<&str> = vec!["a"]; println!("{names:?}"); }',
  "SELECT name, COUNT(*) FROM users WHERE age > 21 GROUP BY name;",
];

const Service = z.object({
  name: z.string().min(1),
  url: z.url(),
  owner: z.email(),
  since: z.iso.datetime().transform((text) => new Date(text)),
  limits: z.object({ retries: z.int().positive(), ratio: z.number().default(1) }),
});

export default {
  commands: {
    run() {
      const document = YAML.parse(DOCUMENT);
      return {
        yaml: YAML.stringify(document),
        zod: document.services.map((service) => Service.safeParse(service)).map((r) => r.data ?? r.error.issues),
        marked: marked.parse(document.notes),
        highlight: SAMPLES.map((code) => hljs.highlightAuto(code)).map(({ language, value }) => ({ language, value })),
      };
    },
  },
};
