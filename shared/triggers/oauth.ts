import type { CallContext } from "./credential.ts";
import { jsonOf } from "./http.ts";
import { accepted } from "./service-error.ts";

/** A token is renewed this long before it expires. */
const MARGIN_MS = 120_000;

const tokens = new Map<string, { readonly value: string; readonly usableUntil: number }>();

export interface Grant {
  readonly service: string;
  readonly url: string;
  /** Tells this client from any other in the cache. It includes the secret, so a rotated one gets its own token. */
  readonly client: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly form: () => Readonly<Record<string, string>>;
}

/** Gets an OAuth access token, and keeps it for the life of the process. */
export async function oauthBearer(grant: Grant, { signal }: CallContext): Promise<{ authorization: string }> {
  const key = `${grant.url} ${grant.client}`;
  let token = tokens.get(key);
  if (!token || token.usableUntil < Date.now()) {
    const name = `${grant.service}'s token endpoint`;
    const body = new URLSearchParams(grant.form());
    const response = await fetch(grant.url, {
      method: "POST",
      headers: grant.headers,
      body,
      signal,
      redirect: "manual",
    });
    const granted = await jsonOf<{ access_token: string; expires_in?: number }>(name, await accepted(name, response));
    token = { value: granted.access_token, usableUntil: Date.now() + (granted.expires_in ?? 0) * 1000 - MARGIN_MS };
    tokens.set(key, token);
  }
  return { authorization: `Bearer ${token.value}` };
}
