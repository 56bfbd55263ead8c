import { inboxPrefix } from "./bus.ts";
import type { Messaging } from "./messaging.ts";
import { statusQuestion } from "./rpc.ts";
import { EVENTS_PREFIX, EVENTS_STREAM, filterSubject, kindSubjects, STATE_PREFIX, STATE_STREAM } from "./subjects.ts";

/** One user's entry in a NATS server's configuration, less its password. */
export interface NatsUser {
  account: "STATE" | "EVENTS";
  user: string;
  permissions: { publish: { allow: string[] }; subscribe: { allow: string[] }; allow_responses?: true };
}

const READ_EVENTS = [
  `$JS.API.CONSUMER.CREATE.${EVENTS_STREAM}`,
  `$JS.API.CONSUMER.CREATE.${EVENTS_STREAM}.>`,
  `$JS.API.CONSUMER.INFO.${EVENTS_STREAM}.*`,
  `$JS.API.CONSUMER.MSG.NEXT.${EVENTS_STREAM}.*`,
  `$JS.ACK.${EVENTS_STREAM}.>`,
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
  const {
    service,
    consumesState = [],
    publishesState,
    consumesEvents = [],
    publishesEvents = [],
    answers = [],
  } = messaging;
  const filters = publishesState
    ? [`${STATE_PREFIX}.>`]
    : consumesState.map(({ plural }) => kindSubjects(plural)).sort();
  const state = natsUser("STATE", service, [
    ...manage(STATE_STREAM, "INFO"),
    `$JS.FC.${STATE_STREAM}.>`,
    ...filters.map((filter) => `$JS.API.CONSUMER.CREATE.${STATE_STREAM}.*.${filter}`),
    ...(publishesState ? [...filters, ...manage(STATE_STREAM, "CREATE", "UPDATE", "MSG.GET", "MSG.DELETE")] : []),
  ]);
  const events = natsUser(
    "EVENTS",
    `${service}-events`,
    [
      // With nothing allowed, NATS would allow everything.
      `${inboxPrefix(`${service}-events`)}.>`,
      ...publishesEvents.map(filterSubject),
      ...(consumesEvents.length > 0 ? READ_EVENTS : []),
      ...(publishesState ? manage(EVENTS_STREAM, "INFO", "CREATE", "UPDATE") : []),
    ],
    [statusQuestion(service), ...answers].map(({ subject }) => subject),
  );
  return [state, { ...events, permissions: { ...events.permissions, allow_responses: true } }];
}

/** The user for other systems and the `remuda` command. It reads events, with any client, and asks questions. */
export const integrationUser: NatsUser = natsUser(
  "EVENTS",
  "integration",
  [
    ...READ_EVENTS,
    ...manage(EVENTS_STREAM, "INFO"),
    "$JS.API.INFO",
    "$JS.API.STREAM.NAMES",
    `$JS.API.CONSUMER.DURABLE.CREATE.${EVENTS_STREAM}.*`,
    `$JS.API.CONSUMER.DELETE.${EVENTS_STREAM}.*`,
    `$JS.FC.${EVENTS_STREAM}.>`,
    "remuda.rpc.>",
  ],
  [`${EVENTS_PREFIX}.>`],
);
