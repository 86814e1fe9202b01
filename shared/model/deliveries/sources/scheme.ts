import type { Scalar, Source } from "../../app/manifest.ts";
import type { Json } from "../../json.ts";

/** Names are in lower case. */
export type Headers = ReadonlyMap<string, string>;

/** Where an answer gives a delivery's outcome, if the sender needs a body of its own. */
export const OUTCOME_HEADER = "belay-outcome";

/** A request as it arrived. */
export interface Posted {
  readonly headers: Headers;
  readonly body: Uint8Array;
}

/** A signature that is right. If it covers a time, that is in epoch seconds. */
export interface Proof {
  readonly signedAt?: number;
}

/** A repository or a project. Its id outlasts a rename, and is absent if the delivery does not say it. */
export interface Project {
  readonly id?: string | undefined;
  readonly name: string;
  /** Set by the delivery that announces a rename or a transfer. */
  readonly formerName?: string | undefined;
}

/** The commits that a push moved a ref between. One is absent if the push made the ref, or deleted it. */
export interface Push {
  readonly before?: string | undefined;
  readonly after?: string | undefined;
  readonly forced: boolean;
}

/** What a delivery is about, and when it happened. */
export interface Subject {
  readonly key?: string | undefined;
  /** A key that it can also cancel and resume by, though the runs that it starts are about `key`. */
  readonly otherKey?: string | undefined;
  /** The key that version 0.1 gave it, where that was another. Runs and waits may still be stored under it. */
  readonly firstKey?: string | undefined;
  /** The path of the sender's time, if this kind of delivery should have one. */
  readonly timeField?: string | undefined;
  readonly project?: Project | undefined;
  readonly push?: Push | undefined;
}

/** What a sender says of a delivery, before any of it is checked. */
export interface Reading {
  readonly deliveryId: string | undefined;
  readonly event: string | undefined;
}

/** A delivery's word that what it is about has already been closed or deleted. */
export interface Ending {
  /** The deliveries that the sender sends for such a close, as far as this one's payload shows them. */
  readonly announcements: readonly { readonly event: string; readonly payload: Json }[];
  /** The paths in this delivery that show the close, each with a value that it holds before one. */
  readonly whileOpen: Readonly<Record<string, Scalar>>;
}

/** A delivery that is about to be sent. `now` is in epoch milliseconds. */
export interface Outgoing {
  readonly event: string;
  readonly deliveryId: string;
  readonly body: string | Uint8Array;
  readonly now: number;
}

/** Keys of different kinds are never equal. */
export interface KeyKind {
  readonly id: string;
  readonly words: string;
  /** Set if only some of an event's deliveries have a key of this kind, as the end of a sentence about them. */
  readonly onlyIf?: string;
}

/** The kinds that an event's own key can be, which is none if it never has one, and those of its other keys. */
export interface KeyKinds {
  readonly own: readonly KeyKind[];
  readonly others?: readonly KeyKind[];
}

/** Stands for every kind, where the config does not tell which. */
export const ANY_KIND: KeyKind = { id: "*", words: "anything" };

/** The options that only some kinds of source take. */
export type OwnOption = "keyField" | "timeField" | "eventField" | "idField" | "idHeader" | "signatureHeader" | "header";

export interface SecretForm {
  /** Spells 256 random bits as the sender expects a secret. */
  spell(random: Buffer): string;
  /** Why this cannot be the secret that the sender has, as the end of a sentence about it. */
  problemOf(value: string): string | undefined;
  /** Whether the sender makes the next secret, so that Belay cannot choose it. */
  isMadeBySender(current: string | undefined): boolean;
}

/** What `belay check` can know of a sender's keys without seeing a delivery. */
export interface KeyForm {
  /** The event can be `*`, for all of them. */
  kindsOf(event: string, source: Source): KeyKinds;
  /** The kinds of key that a template can give. Empty if it can give none that this sender's events have. */
  kindsOfTemplate(template: string): readonly KeyKind[];
  /** What to do about a cancel or a wait on events that have no key. */
  readonly advice: string;
}

/** Where a sender's body holds these, for those that it holds. */
export interface Layout {
  readonly event?: string;
  readonly action?: string;
  readonly id?: string | undefined;
  /** The object that holds a project's `id`, and the field of that object that holds its name. */
  readonly project?: { readonly at: string; readonly name: string };
  /** Whether the id can travel in a header. */
  readonly hasIdHeader: boolean;
  readonly usualEvent: string;
}

/** Which sample is wanted. `now` is in epoch milliseconds, and `freshId` has never been used. */
export interface SampleRequest {
  readonly event: string;
  readonly action: string | undefined;
  readonly now: number;
  readonly freshId: string;
}

/** What `belay send` and the test kit send when they are given no payload. */
export interface Samples {
  /** Without an event, it is the layout of a payload that names its own. */
  layout(source: Source, event?: string): Layout;
  /** The events that have a sample. Undefined if one is made up for any event. */
  readonly events: readonly string[] | undefined;
  /** Undefined for an event that has no sample. */
  make(request: SampleRequest, source: Source): Json | undefined;
}

/** How one kind of source differs from the others. No member is optional, so a new kind has to decide each. */
export interface Scheme {
  readonly options: readonly OwnOption[];
  /** Whether anyone can post to it, with a secret as proof. Otherwise it has neither, and IAM admits its sender. */
  readonly hasUrl: boolean;
  /** If every payload has the same outer fields: those that a key can come from, the likeliest first. */
  readonly envelope: readonly string[] | undefined;
  /** Where the signature or the token travels, for a refusal to name. */
  signedIn(source: Source): string;
  /** Where the event's name travels. */
  eventIn(source: Source): string;
  /** Undefined unless the request was made with this secret. */
  prove(request: Posted, secret: string, source: Source): Proof | undefined;
  /** The headers that the real sender would add. */
  sign(delivery: Outgoing, secret: string, source: Source): Record<string, string>;
  /** The payload that a body holds. `subject` starts the message of a refusal. */
  parse(body: Uint8Array, subject?: string): Json;
  read(payload: Json, headers: Headers, source: Source): Reading;
  subjectOf(event: string, payload: Json, source: Source): Subject;
  endingOf(event: string, payload: Json): Ending | undefined;
  /** The events by which the sender checks that the endpoint answers. */
  readonly handshakes: readonly string[];
  /** The text of the 200 that this sender needs. Undefined if it takes the usual answer, which is a receipt. */
  replyTo(event: string, payload: Json): string | undefined;
  /** For a Git host, whose conditions are checked as a config loads: a right one, for a mistake to show. */
  readonly gitCondition: string | undefined;
  readonly secret: SecretForm;
  readonly keys: KeyForm;
  readonly samples: Samples;
}
