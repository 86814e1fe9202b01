/** What each of GitLab's `object_kind`s is about, and which field dates it. One that is not listed has no key. */
import type { Json } from "../../json.ts";
import { valueAt } from "../paths.ts";
import { ifPresent, textAt } from "./fields.ts";
import { COMMIT, type GitEvent, joinKey, numberedApart, onCommit, projectAt, pushOf, REF, refKey } from "./git-keys.ts";
import type { KeyKind, Subject } from "./scheme.ts";

const MERGE_REQUEST: KeyKind = { id: "!", words: "a merge request" };
const ISSUE: KeyKind = { id: "#", words: "an issue" };

const PIPELINE_KINDS: readonly KeyKind[] = [
  { ...MERGE_REQUEST, onlyIf: "belongs to a merge request of the same project" },
  { ...REF, onlyIf: "names a branch or tag, and no merge request" },
  { ...COMMIT, onlyIf: "names neither a ref nor a merge request" },
];

const UPDATED = "object_attributes.updated_at";

/** These do not change the merge request, so its `updated_at` is older than they are. */
const APPROVALS: readonly unknown[] = ["approval", "approved", "unapproval", "unapproved"];

/** A retried pipeline keeps its last `finished_at` while it runs. */
const FINISHED: readonly unknown[] = ["success", "failed", "canceled"];

const actionOf = (payload: Json): string | undefined => textAt(payload, "object_attributes.action");

const mergeRequest: GitEvent = {
  own: [MERGE_REQUEST],
  read: (payload, project) => ({
    key: joinKey(project, "!", textAt(payload, "object_attributes.iid")),
    timeField:
      ifPresent(payload, "object_attributes.actioned_at") ??
      (APPROVALS.includes(actionOf(payload)) ? undefined : UPDATED),
  }),
};

const issue: GitEvent = {
  own: [ISSUE],
  read: (payload, project) => ({
    key: joinKey(project, "#", textAt(payload, "object_attributes.iid")),
    timeField: UPDATED,
  }),
};

/** A comment or an emoji. One on a snippet has no key. */
const remark: GitEvent = {
  own: [MERGE_REQUEST, ISSUE, COMMIT],
  read: (payload, project) => ({
    key:
      joinKey(project, "!", textAt(payload, "merge_request.iid")) ??
      joinKey(project, "#", textAt(payload, "issue.iid") ?? textAt(payload, "work_item.iid")) ??
      joinKey(project, "@", textAt(payload, "commit.id")),
    timeField: actionOf(payload) === "revoke" ? undefined : UPDATED,
  }),
};

/** GitLab does not say whether a push was forced, or when it was made. */
const push: GitEvent = {
  own: [REF],
  read: (payload, project) => ({ key: joinKey(project, "@", textAt(payload, "ref")), push: pushOf(payload, false) }),
};

/** The jobs of a merge request's pipeline name it only by their ref. */
function keyOfRef(project: string | undefined, ref: string | undefined, tag: Json | undefined): string | undefined {
  return (
    joinKey(project, "!", /^refs\/merge-requests\/(\d+)\//.exec(ref ?? "")?.[1]) ?? refKey(project, ref, tag === true)
  );
}

const pipeline: GitEvent = {
  own: PIPELINE_KINDS,
  others: [COMMIT],
  read(payload, project) {
    const own = (field: string): string | undefined => textAt(payload, `object_attributes.${field}`);
    // A fork runs the pipeline of its merge request, whose number is the target project's.
    const target = textAt(payload, "merge_request.target_project_id");
    const isHere = target === undefined || target === textAt(payload, "project.id");
    const ref = isHere ? own("ref") : (textAt(payload, "merge_request.source_branch") ?? own("ref"));
    const nearest =
      (isHere ? joinKey(project, "!", textAt(payload, "merge_request.iid")) : undefined) ??
      keyOfRef(project, ref, valueAt(payload, "object_attributes.tag"));
    const timeField = FINISHED.includes(own("status"))
      ? ifPresent(payload, "object_attributes.finished_at")
      : undefined;
    return { ...onCommit(project, own("sha"), nearest), timeField };
  },
};

const job: GitEvent = {
  own: PIPELINE_KINDS,
  others: [COMMIT],
  read: (payload, project) => ({
    ...onCommit(project, textAt(payload, "sha"), keyOfRef(project, textAt(payload, "ref"), valueAt(payload, "tag"))),
    timeField: FINISHED.includes(textAt(payload, "build_status")) ? ifPresent(payload, "build_finished_at") : undefined,
  }),
};

const deployment: GitEvent = {
  own: PIPELINE_KINDS,
  others: [COMMIT],
  read(payload, project) {
    // Only the commit's address has all of its digits.
    const sha = /\/commit\/(\w+)$/.exec(textAt(payload, "commit_url") ?? "")?.[1];
    return {
      ...onCommit(project, sha, keyOfRef(project, textAt(payload, "ref"), false)),
      timeField: "status_changed_at",
    };
  },
};

export const GITLAB_EVENTS: ReadonlyMap<string, GitEvent> = new Map(
  Object.entries({
    merge_request: mergeRequest,
    issue,
    work_item: issue,
    note: remark,
    emoji: remark,
    push,
    tag_push: push,
    pipeline,
    build: job,
    deployment,
    milestone: numberedApart("milestone", "object_attributes.iid"),
  }),
);

export function gitlabSubject(event: string, payload: Json): Subject {
  const project = projectAt(payload, "project", "path_with_namespace");
  return { project, ...GITLAB_EVENTS.get(event)?.read(payload, project?.name) };
}
