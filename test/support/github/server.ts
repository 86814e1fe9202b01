/** The test kit's GitHub over HTTP on loopback, with what the kit leaves out: credentials, and the manifest flow. */
import { execFileSync } from "node:child_process";
import { createVerify, generateKeyPairSync, randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { listen, originOf } from "../../../infra/local/listen.ts";
import { appSecretOf } from "../../../shared/model/github/app.ts";
import { MemoryGitHub } from "../../../shared/testing/github/memory-github.ts";
import { APP_ID, handle, matchRoute } from "../../../shared/testing/github/routes.ts";

export const TOKEN = "ghp_loopbackToken0123456789";
export const WEBHOOK_SECRET = "made-by-the-loopback-github";

const INSTALLATION = "GET /repos/{owner}/{repo}/installation";
const NEW_TOKEN = "POST /app/installations/{installation_id}/access_tokens";
const CONVERSION = "POST /app-manifests/{code}/conversions";
const TARBALL = "GET /repos/{owner}/{repo}/tarball/{ref}";

type Judge = (
  route: string,
  request: { params: object; body?: object },
  reply: { status: number; data: unknown },
) => string[];

export type LoopbackGitHub = Awaited<ReturnType<typeof startGitHub>>;

/** `faultsOf` judges each exchange. The tests give it the one in openapi.ts. */
export async function startGitHub(faultsOf: Judge = () => []) {
  const github = new MemoryGitHub(Date);
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const key = String(privateKey.export({ type: "pkcs1", format: "pem" }));
  /** What each token that the App was given is narrowed to. */
  const tokens = new Map();
  const faults: string[] = [];
  const routes: string[] = [];

  github.answer(INSTALLATION, () => ({ id: 7 }));
  github.answer(NEW_TOKEN, ({ repositories, repository_ids }) => {
    const token = `ghs_${randomBytes(24).toString("hex")}`;
    tokens.set(token, repository_ids ?? repositories);
    return { token, expires_at: new Date(Date.now() + 3_600_000).toISOString() };
  });
  github.answer(CONVERSION, () => ({
    id: APP_ID,
    pem: key,
    webhook_secret: WEBHOOK_SECRET,
    html_url: `${origin}/apps/belay`,
  }));

  /** By the path of the link that leads to it. */
  const archives = new Map<string, Buffer>();

  /** Has GitHub give out the commits of a git repository on this machine, whichever repository is asked for. */
  function host(repository: string) {
    github.answer(TARBALL, ({ owner, repo, ref }) => {
      const path = `/codeload/${randomBytes(8).toString("hex")}`;
      const args = ["archive", "--format=tgz", `--prefix=${owner}-${repo}-${ref}/`, "--end-of-options", String(ref)];
      archives.set(path, execFileSync("git", args, { cwd: repository }));
      return origin + path;
    });
  }

  function isTheApps(jwt: string) {
    const [head, claims = "", signature = ""] = jwt.split(".");
    if (!signature || !createVerify("RSA-SHA256").update(`${head}.${claims}`).verify(publicKey, signature, "base64url"))
      return false;
    const { iss, exp } = JSON.parse(Buffer.from(claims, "base64url").toString());
    return Number(iss) === APP_ID && exp * 1000 > Date.now() && exp * 1000 <= Date.now() + 600_000;
  }

  function mayCall(route: string, credential: string) {
    if (route === CONVERSION) return true;
    return route === INSTALLATION || route.includes(" /app/")
      ? isTheApps(credential)
      : credential === TOKEN || tokens.has(credential);
  }

  const server = createServer(async (request, response) => {
    const url = new URL(request.url ?? "", origin);
    const archive = archives.get(url.pathname);
    if (archive) return void response.writeHead(200, { "content-type": "application/x-gzip" }).end(archive);
    const sent = await text(request);
    const matched = matchRoute(github, request.method ?? "", url.pathname);
    const credential = request.headers.authorization?.split(" ")[1] ?? "";
    const refuse = (status: number, message: string) =>
      void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify({ message }));
    if (!matched) return refuse(404, "Not Found");
    const { route } = matched;
    routes.push(route);
    if (!mayCall(route, credential)) return refuse(401, "Bad credentials");

    const params = { ...Object.fromEntries(url.searchParams), ...matched.params };
    const body = sent ? JSON.parse(sent) : undefined;
    const reply = handle(github, { route, params: { ...body, ...params }, isApp: tokens.has(credential) });
    if (!reply) return void request.socket.destroy();
    if (route === TARBALL && reply.status === 200) {
      faults.push(...faultsOf(route, { params, body }, { status: 302, data: undefined }));
      return void response.writeHead(302, { location: String(reply.data) }).end();
    }
    const status = reply.status === 200 && (route === NEW_TOKEN || route === CONVERSION) ? 201 : reply.status;
    // The model keeps a delivery's id as text. GitHub writes it as a number, with more digits than JavaScript's have.
    const json = JSON.stringify(reply.data).replace(/"id":"(\d{19})"/g, '"id":$1');
    faults.push(...faultsOf(route, { params, body }, { status, data: JSON.parse(json) }));
    for (const [name, value] of Object.entries(reply.headers)) {
      if (value !== undefined) response.setHeader(name, String(value).replace("<?", `<${origin}${url.pathname}?`));
    }
    response.writeHead(status, { "content-type": "application/json" }).end(status === 204 ? undefined : json);
  });
  const origin = originOf(await listen(server, 0));
  const close = () => void server.close().closeAllConnections();
  return { github, origin, appSecret: appSecretOf(APP_ID, key), tokens, faults, routes, host, close };
}
