/**
 * Every event on GitLab's page "Webhook events", with its key and its time. GitLab publishes no schema of them, so this
 * list was taken from that page as of GitLab 18.2, and cannot notice a new one.
 */
import { expect, it } from "vitest";
import { keyKindsOf } from "../../../shared/model/check/keys.ts";
import { schemeOf } from "../../../shared/model/deliveries/sources/schemes.ts";
import { described, sampleOf, sourceOf } from "../../support/sources.ts";

const source = sourceOf("gitlab");
const project = { id: 1, path_with_namespace: "group/web" };
const read = (object_kind, payload) => described(source, { object_kind, project, ...payload });
const UPDATED = "object_attributes.updated_at";

const KEYED = [
  ["merge_request", "!42", "object_attributes.actioned_at"],
  ["issue", "#7", UPDATED],
  ["work_item", "#7", UPDATED],
  ["note", "!42", UPDATED],
  ["emoji", "!42", UPDATED],
  ["push", "@refs/heads/main", "none"],
  ["tag_push", "@refs/tags/v1.0.0", "none"],
  ["pipeline", "!42", "object_attributes.finished_at"],
  ["build", "@refs/heads/pricing-page", "build_finished_at"],
  ["deployment", "@refs/heads/main", "status_changed_at"],
  ["milestone", ":milestone/1", "none"],
];

const KEYLESS = {
  "two of them must not be deployed at once, so they share a slot": ["release"],
  "it is about a project as a whole, or its settings": ["wiki_page", "feature_flag", "access_token"],
  "it does not name its project": ["vulnerability"],
  "it is about a group": [
    "user_add_to_group",
    "user_update_for_group",
    "user_remove_from_group",
    "user_access_request_to_group",
    "user_access_request_denied_for_group",
    "project_create",
    "project_destroy",
    "subgroup_create",
    "subgroup_destroy",
  ],
};

it.each(KEYED)("%s is about %s, and is dated by %s", (event, key, field) => {
  const delivery = sampleOf(source, event);
  expect([delivery.key, delivery.timeNote]).toEqual([`my-org/web${key}`, undefined]);
  expect(schemeOf(source).subjectOf(event, delivery.payload, source).timeField ?? "none").toBe(field);
  expect(keyKindsOf(source, { events: [event] }).map(({ id }) => id[0])).toContain(key[0]);
});

it.each(Object.values(KEYLESS).flat())("%s has no key, and `belay check` knows it", (event) => {
  const delivery = read(event, { object_attributes: { iid: 1 }, ref: "main" });
  expect([delivery.key, delivery.lacksKey, keyKindsOf(source, { events: [event] })]).toEqual([
    undefined,
    undefined,
    [],
  ]);
});

it("dates an approval by when it was given, or not at all", () => {
  const approval = { iid: 1, action: "approved", updated_at: "2026-01-01 00:00:00 UTC" };
  const timeOf = (object_attributes) => read("merge_request", { object_attributes }).sentAt;
  expect(timeOf({ ...approval, actioned_at: "2026-03-01T00:00:00Z" })).toBe(Date.UTC(2026, 2));
  expect(timeOf(approval)).toBeUndefined();
  expect(timeOf({ ...approval, action: "close" })).toBe(Date.UTC(2026, 0));
});

it("gives no time to a revoked emoji, or to a pipeline that runs again", () => {
  expect(sampleOf(source, "emoji.revoke")).not.toHaveProperty("sentAt");
  expect(sampleOf(source, "pipeline", "object_attributes.status=running")).not.toHaveProperty("sentAt");
});

it.each([
  [
    "a branch's pipeline",
    "pipeline",
    { object_attributes: { sha: "abc", ref: "main" }, merge_request: null },
    "@refs/heads/main",
  ],
  ["a tag's pipeline", "pipeline", { object_attributes: { sha: "abc", ref: "v1", tag: true } }, "@refs/tags/v1"],
  [
    "a fork's pipeline",
    "pipeline",
    { object_attributes: { sha: "abc", ref: "fix" }, merge_request: { iid: 3, target_project_id: 9 } },
    "@refs/heads/fix",
  ],
  [
    "a fork's pipeline on its merge request's ref",
    "pipeline",
    {
      object_attributes: { sha: "abc", ref: "refs/merge-requests/3/head" },
      merge_request: { iid: 3, target_project_id: 9, source_branch: "fix" },
    },
    "@refs/heads/fix",
  ],
  ["a merge request's job", "build", { sha: "abc", ref: "refs/merge-requests/3/head" }, "!3"],
])("gives %s its own key, and the commit's too", (_, event, payload, key) => {
  expect(read(event, payload)).toMatchObject({ key: `group/web${key}`, otherKey: "group/web@abc" });
});

it("keys a comment by what it is on, and says that one on a snippet lacks its key", () => {
  expect(read("note", { commit: { id: "abc" } }).key).toBe("group/web@abc");
  expect(read("note", { snippet: { id: 5 } }).lacksKey).toBe(true);
});
