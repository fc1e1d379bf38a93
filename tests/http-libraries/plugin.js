// What people do with ky and @octokit/core. Each command returns all that it saw.

import { Octokit } from "@octokit/core";
import ky from "ky";

const failure = (promise, describe) => promise.then(() => "no error", describe);

export default {
  commands: {
    async ky({ base }, host) {
      const api = ky.create({ fetch: host.fetch, headers: { "x-client": "ky" } });
      const form = new FormData();
      form.append("file", new Blob(["content"], { type: "text/plain" }), "a.txt");
      const hooks = { afterResponse: [async ({ response }) => new Response((await response.text()).toUpperCase())] };
      let transferred = 0;
      const onDownloadProgress = (progress) => (transferred = progress.transferredBytes);
      return {
        query: await api.get(`${base}/echo`, { searchParams: { q: "a b&é" } }).json(),
        json: await api.post(`${base}/echo`, { json: { title: "é" } }).json(),
        form: await api.put(`${base}/form`, { body: form }).json(),
        gzip: await api.get(`${base}/gzip`).json(),
        hook: await api.get(`${base}/gzip`, { hooks }).text(),
        retry: await api.put(`${base}/flaky`, { json: [1], retry: { delay: () => 1 } }).json(),
        large: [(await api.get(`${base}/large`, { onDownloadProgress }).arrayBuffer()).byteLength, transferred],
        missing: await failure(api.get(`${base}/missing`), (error) => [error.name, error.response.status]),
        timeout: await failure(api.get(`${base}/silent`, { timeout: 50 }), (error) => error.name),
      };
    },

    async octokit({ base }, host) {
      const octokit = new Octokit({ baseUrl: base, request: { fetch: host.fetch } });
      const data = async (route, parameters) => (await octokit.request(route, parameters)).data;
      return {
        query: await data("GET /repos/{owner}/{repo}", { owner: "a b", repo: "c", per_page: 2 }),
        json: await data("POST /repos/{owner}/{repo}/issues", { owner: "a", repo: "c", title: "é" }),
        moved: await data("PATCH /moved", { state: "closed" }),
        empty: (await octokit.request("PUT /empty")).status,
        large: (await data("GET /large")).byteLength,
        graphql: await octokit.graphql("query ($login: String!) { user(login: $login) { id } }", { login: "a" }),
        missing: await failure(data("GET /missing"), (error) => [error.name, error.status, error.message]),
      };
    },
  },
};
