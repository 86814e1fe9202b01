/** Events that an EventBridge rule puts on the stack's queue. IAM admits them, so there is no URL and no signature. */
import type { Source } from "../../app/manifest.ts";
import type { Json } from "../../json.ts";
import { isoSeconds, withKeyField } from "../samples/sample.ts";
import { textAt } from "./fields.ts";
import { FIELD_KEYS } from "./generic.ts";
import { parseBody } from "./parse.ts";
import type { SampleRequest, Scheme } from "./scheme.ts";
import { ANY_SECRET } from "./secret-forms.ts";

export const eventBridge: Scheme = {
  options: ["keyField"],
  hasUrl: false,
  envelope: ["detail", "resources", "source", "account", "region", "id", "time", "detail-type"],
  signedIn: () => "A signature",
  eventIn: () => "the field detail-type",
  prove: () => undefined,
  sign: () => ({}),

  parse: parseBody,
  read: (payload) => ({ deliveryId: textAt(payload, "id"), event: textAt(payload, "detail-type") }),
  subjectOf: (_event, payload, { keyField }) => ({ key: keyField && textAt(payload, keyField), timeField: "time" }),
  endingOf: () => undefined,

  handshakes: [],
  replyTo: () => undefined,
  gitCondition: undefined,
  secret: ANY_SECRET,
  keys: FIELD_KEYS,

  samples: {
    layout: () => ({ event: "detail-type", id: "id", hasIdHeader: false, usualEvent: "Sample Event" }),
    events: undefined,
    make,
  },
};

function make({ now }: SampleRequest, { keyField }: Source): Json {
  const from = { source: "com.example", account: "123456789012", region: "us-east-1" };
  const event = { version: "0", ...from, time: isoSeconds(now), resources: [], detail: {} };
  return keyField ? withKeyField(event, keyField) : event;
}
