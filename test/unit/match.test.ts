import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { describeCondition, matches } from "../../shared/model/deliveries/match.ts";
import { valuesAt, withValueAt } from "../../shared/model/deliveries/paths.ts";

const on = (match, events = ["e"]) => ({ webhook: "w", events, match });
const holds = (match, payload) => matches(on(match), { webhook: "w", event: "e", payload });

const payload = {
  action: "closed",
  number: 42,
  id: "57",
  merged: false,
  body: null,
  word: "null",
  ref: "refs/heads/release/1",
  labels: [{ name: "bug" }, { name: "wip", tags: [["deep"]] }],
  none: [],
};

describe("a condition", () => {
  it("needs its webhook, and one of its events or *", () => {
    const delivery = { webhook: "w", event: "b", payload };
    expect([["a", "b"], ["*"], ["a"], ["B"]].map((events) => matches(on({}, events), delivery))).toEqual([
      true,
      true,
      false,
      false,
    ]);
    expect(matches(on({}, ["*"]), { ...delivery, webhook: "other" })).toBe(false);
  });

  it.each([
    [{ action: "closed", number: 42 }, true],
    [{ action: "closed", number: 43 }, false],
    [{ action: "Closed" }, false],
    [{ number: "42", id: 57 }, true],
    [{ merged: false }, true],
    [{ merged: 0 }, false],
    [{ missing: false }, false],
    [{ missing: "undefined" }, false],
    [{ action: ["opened", "closed"] }, true],
    [{ action: [] }, false],
    [{ ref: { prefix: "refs/heads/release/" } }, true],
    [{ ref: { prefix: "release/" } }, false],
    [{ number: { prefix: "4" } }, true],
    [{ missing: { prefix: "" } }, false],
    [{ action: { not: "opened" } }, true],
    [{ action: { not: ["opened", "closed"] } }, false],
    [{ ref: { not: { prefix: "refs/tags/" } } }, true],
    [{ missing: { not: "x" } }, true],
    [{ body: null, missing: null, "body.deeper": null, none: null }, true],
    [{ body: "null" }, false],
    [{ word: null }, false],
    [{ merged: null }, false],
    [{ missing: { not: null } }, false],
    [{ "labels.name": "wip" }, true],
    [{ "labels.name": { not: "wip" } }, false],
    [{ "none.name": { not: "wip" } }, true],
    [{ "labels.tags": "deep" }, true],
    [{ "labels.0.name": "wip" }, false],
    [{ "labels.1.name": "wip" }, true],
    [{ labels: "[object Object]" }, false],
    [{ "labels.length": 2 }, false],
    [{ "action.length": 6 }, false],
    [{ "action.0": "c" }, false],
    [{ "constructor.name": "Object" }, false],
  ])("%j is %s", (match, expected) => {
    expect(holds(match, payload)).toBe(expected);
  });

  it("reads __proto__ only where the payload has such a field", () => {
    const hostile = JSON.parse('{"__proto__":{"action":"closed"}}');
    expect(holds({ action: "closed" }, hostile)).toBe(false);
    expect(holds({ "__proto__.action": "closed" }, hostile)).toBe(true);
    expect(holds(JSON.parse('{"__proto__":{"not":null}}'), {})).toBe(false);
  });
});

describe("with generated payloads", () => {
  const field = fc.constantFrom("a", "b", "0", "1", "__proto__", "constructor", "length", "toString", "");
  const scalar = fc.constantFrom("x", "xy", "1", 1, 0, true, false, null, "");
  const { json, pattern } = fc.letrec((tie) => ({
    json: fc.oneof({ maxDepth: 4 }, scalar, fc.array(tie("json"), { maxLength: 3 }), tie("object")),
    object: fc.array(fc.tuple(field, tie("json")), { maxLength: 4 }).map(Object.fromEntries),
    pattern: fc.oneof(
      scalar,
      fc.array(scalar, { maxLength: 2 }),
      fc.record({ prefix: fc.constantFrom("", "x") }),
      fc.record({ not: tie("pattern") }),
    ),
  }));
  const path = fc.array(field, { minLength: 1, maxLength: 3 }).map((fields) => fields.join("."));
  const check = (property) => fc.assert(property, { seed: 4, numRuns: 2_000 });

  it("inherited fields make no difference", () => {
    const bare = (value) =>
      JSON.parse(JSON.stringify(value), (_, v) =>
        v && !Array.isArray(v) && typeof v === "object" ? Object.setPrototypeOf(v, null) : v,
      );
    check(fc.property(json, path, pattern, (v, p, want) => holds({ [p]: want }, v) === holds({ [p]: want }, bare(v))));
  });

  it("a list of values holds just when one of them does", () => {
    const agree = (v, p, list) => holds({ [p]: list }, v) === list.some((one) => holds({ [p]: one }, v));
    check(fc.property(json, path, fc.array(scalar), agree));
  });

  it("a list in the payload holds a value just when one of its elements does", () => {
    const named = path.filter((p) => !/^\d/.test(p));
    const agree = (list, p, want) => holds({ [p]: want }, list) === list.some((one) => holds({ [p]: want }, one));
    check(
      fc.property(
        fc.array(json),
        named,
        scalar.filter((value) => value !== null),
        agree,
      ),
    );
  });

  it("a value that is set is found, and no prototype changes", () => {
    const named = path.filter((p) => !/\d/.test(p));
    check(fc.property(json, named, (v, p) => valuesAt(withValueAt(v, p, "set"), p).includes("set")));
    expect([Object.keys(Object.prototype), Object.keys(Object), {}.a]).toEqual([[], [], undefined]);
  });
});

it.each([
  [
    on({ "repository.full_name": "my-org/web", action: "closed" }, ["pull_request"]),
    "pull_request deliveries with action closed, repository.full_name my-org/web",
  ],
  [on({}, ["push", "delete"]), "push or delete deliveries"],
  [on({ n: [1, 2] }, ["*"]), "all deliveries with n 1 or 2"],
  [on({ ref: { not: { prefix: "refs/tags/" } } }), "e deliveries with ref not starting with refs/tags/"],
  [on({ a: { not: ["x", "y"] } }), "e deliveries with a neither x nor y"],
  [
    on({ a: "good first issue", b: null, c: "null", d: "" }),
    'e deliveries with a "good first issue", b null, c "null", d ""',
  ],
])("describes %j", (condition, sentence) => {
  expect(describeCondition(condition)).toBe(sentence);
});
