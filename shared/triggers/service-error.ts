/** What a service's error means for the request: it was refused, it was turned away for now, or it may have taken effect. */

/** A service's error. `status` tells the runner a refusal (4xx) from a request that may have taken effect (5xx). */
export class ServiceError extends Error {
  override readonly name = "ServiceError";
  readonly status: number;
  /** The service's own name for the error, if it gave one. */
  readonly code: string | undefined;
  /** How long the service asked to be left alone. */
  readonly retryAfterMs: number;

  constructor(message: string, status: number, code?: string, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.code = code;
    this.retryAfterMs = retryAfterMs;
  }
}

/** The status of every error that says "not now", whichever status the service gave it. */
export const BUSY = 429;

const BUSY_CODES = [
  // AWS throttles with a 400, and BigQuery with a 403.
  /Throttl|TooManyRequests|RequestLimitExceeded|rateLimitExceeded/i,
  // Glue goes on counting a run for some seconds after it has ended.
  /^(ConcurrentRuns|ResourceNumberLimit)ExceededException$/,
  // Redshift.
  /^Active(Statements|Sessions)ExceededException$/,
  // Anthropic sheds load with a 529, before it acts on the request.
  /^overloaded_error$/,
];

/** Gives back a successful response, and throws a `ServiceError` for any other. */
export async function accepted(name: string, response: Response): Promise<Response> {
  if (response.ok) return response;
  const { code, message } = problemOf(await response.text(), response.headers.get("x-amzn-errortype"));
  const text = `${name} answered ${response.status}${code ? ` ${code}` : ""}: ${message}`;
  throw new ServiceError(text, statusMeant(response.status, code), code, retryAfterOf(response.headers));
}

/**
 * For a request that must succeed before another is sent, such as an upload before a start. However it fails, the other
 * has not been sent. `consequence` goes in front of the error's message.
 */
export async function preliminary<T>(consequence: string, request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (error) {
    // Neither the cause nor a 5xx is passed on, since either would leave a start in doubt.
    const message = `${consequence} ${(error as Error).message}`.trim();
    const isRefusal = error instanceof ServiceError && error.status < 500 && error.status !== 408;
    throw isRefusal ? new ServiceError(message, error.status, error.code, error.retryAfterMs) : new Error(message);
  }
}

function statusMeant(status: number, code = ""): number {
  if (BUSY_CODES.some((pattern) => pattern.test(code))) return BUSY;
  // Glue, for one, reports its own timeouts and faults with a 400.
  return status < 500 && /^Internal|Timeout/.test(code) ? 500 : status;
}

/** `Retry-After` holds seconds or a date. */
function retryAfterOf(headers: Headers): number {
  const value = headers.get("retry-after") ?? "";
  return (Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * 1000) || 0;
}

interface ErrorBody {
  /** An object at Anthropic, OpenAI and Google, and a string in OAuth. */
  readonly error?: string | ErrorBody;
  readonly [field: string]: unknown;
}

function problemOf(text: string, awsType: string | null): { code: string | undefined; message: string } {
  let body: ErrorBody = {};
  try {
    body = (JSON.parse(text) as ErrorBody | null) ?? {};
  } catch {
    // A proxy's page is shown as it is.
  }
  const detail = (typeof body.error === "object" && body.error) || body;
  const first = (...values: unknown[]): string | undefined => values.find((value) => typeof value === "string");
  const reason = (detail.errors as ErrorBody[] | undefined)?.[0]?.reason ?? body.reason;
  const code = first(awsType, body.__type, body.error_code, reason, detail.status, detail.type, body.error);
  return {
    // AWS may put a namespace before the name, and an address after it.
    code: code?.replace(/:.*/, "").replace(/.*#/, ""),
    message: first(detail.message, detail.Message, body.error_description) ?? text.slice(0, 300),
  };
}
