import { inboxPrefix } from "./bus.ts";
import type { Messaging } from "./messaging.ts";
import { statusQuestion } from "./rpc.ts";
import { EVENTS_PREFIX, EVENTS_STREAM, filterSubject, kindSubjects, STATE_PREFIX, STATE_STREAM } from "./subjects.ts";

/** One user's entry in a NATS server's configuration, less its password. */
export interface NatsUser {
  account: keyof typeof natsAccounts;
  user: string;
  permissions: { publish: { allow: string[] }; subscribe: { allow: string[] }; allow_responses?: true };
}

/** Subjects of acks or flow control. NATS 2.14 has a second form, with a domain and an account's hash before the stream. */
const bothForms = (kind: "ACK" | "FC", stream: string): string[] => [
  `$JS.${kind}.${stream}.>`,
  `$JS.${kind}.*.*.${stream}.>`,
];

const READ_EVENTS = [
  `$JS.API.CONSUMER.CREATE.${EVENTS_STREAM}`,
  `$JS.API.CONSUMER.CREATE.${EVENTS_STREAM}.>`,
  `$JS.API.CONSUMER.INFO.${EVENTS_STREAM}.*`,
  `$JS.API.CONSUMER.MSG.NEXT.${EVENTS_STREAM}.*`,
  ...bothForms("ACK", EVENTS_STREAM),
];

const manage = (stream: string, ...verbs: string[]): string[] =>
  verbs.map((verb) => `$JS.API.STREAM.${verb}.${stream}`);

function natsUser(account: NatsUser["account"], user: string, publish: string[], subscribe: string[] = []): NatsUser {
  return {
    account,
    user,
    permissions: { publish: { allow: publish }, subscribe: { allow: [`${inboxPrefix(user)}.>`, ...subscribe] } },
  };
}

/** A service's two users, each with no more than its declaration needs. */
export function natsUsersOf(messaging: Messaging): NatsUser[] {
  const { service, consumesState = [], publishesState } = messaging;
  const { consumesEvents = [], publishesEvents = [], answers = [], asks = [] } = messaging;
  const filters = publishesState
    ? [`${STATE_PREFIX}.>`]
    : consumesState.map(({ plural }) => kindSubjects(plural)).sort();
  const state = natsUser("STATE", service, [
    ...manage(STATE_STREAM, "INFO"),
    ...bothForms("FC", STATE_STREAM),
    ...filters.map((filter) => `$JS.API.CONSUMER.CREATE.${STATE_STREAM}.*.${filter}`),
    ...(publishesState ? [...filters, ...manage(STATE_STREAM, "CREATE", "UPDATE", "MSG.GET", "MSG.DELETE")] : []),
  ]);
  const publish = [
    // With nothing allowed, NATS would allow everything.
    `${inboxPrefix(`${service}-events`)}.>`,
    ...publishesEvents.map(filterSubject),
    ...asks.map(({ subject }) => subject),
    ...(consumesEvents.length > 0 ? READ_EVENTS : []),
    ...(publishesState ? manage(EVENTS_STREAM, "INFO", "CREATE", "UPDATE") : []),
  ];
  const questions = [statusQuestion(service), ...answers].map(({ subject }) => subject);
  const events = natsUser("EVENTS", `${service}-events`, publish, questions);
  return [state, { ...events, permissions: { ...events.permissions, allow_responses: true } }];
}

/** Requests that an integration may make of the account that holds the events. */
const OPEN_TO_INTEGRATIONS = [
  ...READ_EVENTS,
  ...manage(EVENTS_STREAM, "INFO"),
  "$JS.API.INFO",
  "$JS.API.STREAM.NAMES",
  `$JS.API.CONSUMER.DURABLE.CREATE.${EVENTS_STREAM}.*`,
  `$JS.API.CONSUMER.DELETE.${EVENTS_STREAM}.*`,
  ...bothForms("FC", EVENTS_STREAM),
  "remuda.rpc.>",
];
const SENT_TO_INTEGRATIONS = [`${EVENTS_PREFIX}.>`, `${inboxPrefix("integration")}.>`];
const UNANSWERED = "remuda.unanswered.>";

/** The user for other systems and the `remuda` command. It reads events, with any client, and asks questions. */
export const integrationUser: NatsUser = natsUser("INTEGRATIONS", "integration", OPEN_TO_INTEGRATIONS, [
  `${EVENTS_PREFIX}.>`,
]);

/**
 * The accounts of a NATS server's configuration, less their users. NATS checks no permission on a reply subject, so a
 * reader in a stream's own account could aim a reply at that stream, or at the API that deletes it. In an account of
 * its own, a reply reaches only what that account imports.
 */
export const natsAccounts = {
  STATE: { jetstream: "enabled" },
  EVENTS: {
    jetstream: "enabled",
    exports: [
      ...[...OPEN_TO_INTEGRATIONS, UNANSWERED].map((service) => ({
        service,
        response_type: service.includes("MSG.NEXT") ? "stream" : "singleton",
        accounts: ["INTEGRATIONS"],
      })),
      ...SENT_TO_INTEGRATIONS.map((stream) => ({ stream, accounts: ["INTEGRATIONS"] })),
    ],
  },
  INTEGRATIONS: {
    imports: [
      ...OPEN_TO_INTEGRATIONS.map((subject) => ({ service: { account: "EVENTS", subject } })),
      // Without an import of this very subject, the server adds one that answers "JetStream is not enabled".
      { service: { account: "EVENTS", subject: UNANSWERED }, to: "$JS.API.>" },
      ...SENT_TO_INTEGRATIONS.map((subject) => ({ stream: { account: "EVENTS", subject } })),
    ],
  },
};
