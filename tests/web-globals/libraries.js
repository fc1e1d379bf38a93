// Real libraries that lean on the web's globals. Each function gives lines that must be the same as in Node.

import { Octokit } from "@octokit/core";
import ky from "ky";
import { DateTime, Duration, Info, Interval } from "luxon";

export function luxon() {
  const noon = DateTime.fromISO("2024-03-09T12:00", { zone: "America/New_York" });
  const midnight = DateTime.fromISO("2024-10-27T00:30", { zone: "Europe/London" });
  return [
    noon.plus({ days: 1 }).toISO(),
    noon.plus({ hours: 24 }).toISO(),
    [0, 1, 2].map((hours) => midnight.plus({ hours }).toFormat("HH:mm ZZ")).join(),
    noon.setZone("Australia/Lord_Howe").startOf("week").toISO(),
    noon.toLocaleString(DateTime.DATETIME_HUGE),
    noon.setLocale("fr").toLocaleString(DateTime.DATETIME_FULL),
    noon.setLocale("de").toFormat("cccc, d. LLLL yyyy, ZZZZ"),
    noon.setLocale("es").toRelative({ base: noon.plus({ days: 3 }) }),
    noon.startOf("week", { useLocaleWeeks: true }).toISODate(),
    DateTime.fromFormat("4 juillet 2024", "d MMMM yyyy", { locale: "fr", zone: "utc" }).toISO(),
    DateTime.fromFormat("7/4/2024, 3:05 PM", "f", { zone: "utc" }).toISO(),
    DateTime.now().setZone("Mars/Olympus").invalidReason,
    Duration.fromObject({ days: 1, hours: 2, minutes: 1.5 }).toHuman({ listStyle: "long" }),
    Interval.after(noon, { days: 2 }).length("hours"),
    Info.months("long", { locale: "ru" }).join(),
  ];
}

export async function clients() {
  const lines = [];
  let failures = 1;
  // Stands for a server, and records what it is sent.
  async function fetch(input, init) {
    const request = new Request(input, init);
    const form = request.headers.get("content-type")?.startsWith("multipart/");
    const body = form ? [...(await request.formData()).keys()] : await request.text();
    lines.push([request.method, request.url, request.headers.get("authorization"), body]);
    if (request.url.includes("flaky") && failures-- > 0) return new Response("later", { status: 503 });
    if (request.url.includes("missing")) return Response.json({ message: "Not Found" }, { status: 404 });
    if (request.url.includes("slow")) await new Promise((resolve) => request.signal.addEventListener("abort", resolve));
    return request.method === "DELETE" ? new Response(null, { status: 204 }) : Response.json({ name: "é" });
  }

  const api = ky.create({ baseUrl: "https://api.test", fetch, retry: { delay: () => 1 } });
  const form = new FormData();
  form.append("file", new Blob(["x"]), "x.txt");
  const progress = [];
  lines.push(
    await api.get("find", { searchParams: { q: "a b" } }).json(),
    await api.put("flaky", { json: { a: 1 }, headers: { authorization: "Bearer t" } }).json(),
    await api.post("upload", { body: form, searchParams: { a: 1 } }).text(),
    await api.post("stream", { body: "abc", onUploadProgress: () => {} }).text(),
    await api.get("missing").catch((error) => [error.name, error.response.status, error.data]),
    await api.get("slow", { timeout: 5 }).catch((error) => error.name),
    await api.get("big", { onDownloadProgress: ({ percent }) => progress.push(percent) }).text(),
    progress.at(-1),
  );

  const octokit = new Octokit({ auth: "t", baseUrl: "https://api.test", request: { fetch } });
  lines.push(
    (await octokit.request("GET /repos/{owner}/{repo}", { owner: "a b", repo: "c", page: 2 })).data,
    (await octokit.request("POST /issues", { title: "é" })).headers,
    (await octokit.request("DELETE /issues/1")).status,
    await octokit.request("GET /missing").catch((error) => [error.status, error.response.data]),
  );
  return lines;
}
