/** Every event in the types of Stripe's own SDK, with its key and its time. */
import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { keyKindsOf } from "../../../shared/model/check/keys.ts";
import { described, SAMPLE_TIME, sampleOf, sourceOf } from "../../support/sources.ts";

const source = sourceOf("stripe");
const typesOf = (file) => readFileSync(`node_modules/stripe/esm/resources/${file}.d.ts`, "utf8");

/** Each event, with the SDK's type for the object that it holds or names. */
const snapshots = [
  ...typesOf("Events").matchAll(/extends EventBase \{\s*type: '([^']+)';.*?Event\.Data \{\s*object: ([\w.]+);/gs),
].map(([, event, object]) => ({ event, object, hasId: !event.endsWith("invoice.upcoming") }));
const thin = [...typesOf("V2/Core/Events").matchAll(/Notification extends \w+ \{\s*type: '([^']+)';(.*?)^\}/gms)].map(
  ([, event, body]) => ({ event, object: /RelatedObject\(\): Promise<(?:V1)?([\w.]+)>/.exec(body)?.[1], hasId: true }),
);
const SCHEMA = [...snapshots, ...thin];

/** The objects whose key is their id, which is unique across accounts. */
const BY_ID = `Account ApplicationFee Apps.Install Billing.Alert Billing.CreditBalanceTransaction Billing.CreditGrant
  Billing.Meter BillingPortal.Configuration BillingPortal.Session Charge Checkout.Session Climate.Order Climate.Product
  Commerce.ProductCatalogImport Core.Account Core.AccountPerson Core.ClaimableSandbox Core.EventDestination CreditNote
  Customer CustomerCashBalanceTransaction CustomerSource Dispute ExternalAccount FeeRefund File
  FinancialConnections.Account FinancialConnections.Authorization Identity.VerificationSession Invoice InvoiceItem
  InvoicePayment Issuing.Authorization Issuing.Card Issuing.Cardholder Issuing.Dispute Issuing.PersonalizationDesign
  Issuing.Token Issuing.Transaction Mandate MoneyManagement.Adjustment MoneyManagement.FinancialAccount
  MoneyManagement.FinancialAddress MoneyManagement.InboundTransfer MoneyManagement.OutboundPayment
  MoneyManagement.PayoutIntent MoneyManagement.PayoutMethod MoneyManagement.ReceivedCredit
  MoneyManagement.RecipientVerification MoneyManagement.Transaction PaymentIntent PaymentLink PaymentMethod Payout Person
  PromotionCode Quote Radar.EarlyFraudWarning Refund Reporting.ReportRun Reserve.Hold Reserve.Plan Reserve.Release Review
  SetupIntent Sigma.ScheduledQueryRun Signals.AccountEvaluation Signals.AccountSignal Source SourceMandateNotification
  SourceTransaction Subscription SubscriptionSchedule TaxId TaxRate Terminal.DeviceAssetVersion Terminal.Reader
  TestHelpers.TestClock ThreeDSecure.Authentication Topup Transfer Treasury.CreditReversal Treasury.DebitReversal
  Treasury.FinancialAccount Treasury.InboundTransfer Treasury.OutboundPayment Treasury.OutboundTransfer
  Treasury.ReceivedCredit Treasury.ReceivedDebit`.split(/\s+/);

/** The key of each other object's sample, as a connected account sends it. */
const OTHERS = {
  Application: "acct_1/application_42",
  Capability: "acct_1/capability_42",
  Coupon: "acct_1/coupon_42",
  Plan: "acct_1/plan_42",
  Price: "acct_1/price_42",
  Product: "acct_1/product_42",
  "Reporting.ReportType": "acct_1/report_type_42",
  Balance: "acct_1/balance",
  BalanceSettings: "acct_1/balance_settings",
  "Tax.Settings": "acct_1/tax.settings",
  CashBalance: "cus_1/cash_balance",
  "Entitlements.ActiveEntitlementSummary": "cus_1/entitlements.active_entitlement_summary",
  "Billing.AlertTriggered": "cus_1/alert_42",
  Discount: expect.stringMatching(/^(discount_42|cus_1\/discount)$/),
};

const fromAccount = (event) => sampleOf(source, event, event.startsWith("v") ? "context=acct_1" : "account=acct_1");

it("lists every kind of object in Stripe's schema, and has seen each of its events", () => {
  const objects = new Set(SCHEMA.flatMap(({ object }) => object ?? []));
  expect([...BY_ID, ...Object.keys(OTHERS)].sort()).toEqual([...objects].sort());
  // When these grow, look at what the new events are about.
  expect([snapshots.length, thin.length]).toEqual([280, 478]);
});

it("gives each event its object's key and its own time, and `belay check` agrees", () => {
  for (const { event, object, hasId } of SCHEMA) {
    // An invoice that does not exist yet has no id, and some thin events name no object.
    const isKeyed = object !== undefined && hasId;
    const expected = isKeyed ? (OTHERS[object] ?? expect.stringMatching(/^\w+_42$/)) : undefined;
    const { key, sentAt } = fromAccount(event);
    const checked = keyKindsOf(source, { events: [event] }).length > 0;
    expect({ event, key, sentAt, checked }).toEqual({ event, key: expected, sentAt: SAMPLE_TIME, checked: isKeyed });
  }
});

it("lets `belay check` tell two events' keys apart just when their objects differ", () => {
  const same = { "Core.Account": "Account", CustomerSource: "Source", "Billing.AlertTriggered": "Billing.Alert" };
  const pairs = SCHEMA.filter(({ object, hasId }) => object && hasId).map(({ event, object }) => [
    keyKindsOf(source, { events: [event] })[0].id,
    same[object] ?? object,
  ]);
  const count = (part) => new Set(pairs.map(part)).size;
  // They pair off one to one if there are as many of each as there are distinct pairs.
  const distinct = count((pair) => pair.join());
  expect([count(([kind]) => kind), count(([, object]) => object)]).toEqual([distinct, distinct]);
});

describe("as Stripe sends it", () => {
  const keyOf = (type, payload) => described(source, { id: "evt_1", type, ...payload }).key;

  it("a thin event has the key of the snapshot", () => {
    const related_object = { id: "card_payments", url: "/v1/accounts/acct_1/capabilities/card_payments" };
    expect(keyOf("v1.capability.updated", { related_object })).toBe("acct_1/card_payments");
    expect(keyOf("capability.updated", { data: { object: { id: "card_payments", account: "acct_1" } } })).toBe(
      "acct_1/card_payments",
    );
    expect(keyOf("v1.invoice.paid", { related_object: { id: "in_1" }, context: "acct_1" })).toBe("in_1");
  });

  it("an event about the endpoint's own account keeps the bare id", () => {
    expect(keyOf("coupon.deleted", { data: { object: { id: "SUMMER" } } })).toBe("SUMMER");
    expect(keyOf("balance.available", { data: { object: {} } })).toBe("balance");
  });
});
