import { type UseMutationResult, useMutation } from "@tanstack/react-query";
import type { z } from "zod";
import type { Actions } from "../../src/actions/index.ts";
import type { Failure } from "../../src/protocol.ts";
import { readToken } from "./token.ts";

type Params<Name extends keyof Actions> = z.input<Actions[Name]["params"]>;
type Result<Name extends keyof Actions> = Awaited<ReturnType<Actions[Name]["run"]>>;

const NO_ANSWER: Failure = {
  kind: "other",
  message: "The console's server did not answer. Check whether this was done before you try again.",
};

export function useAction<Name extends keyof Actions>(
  name: Name,
): UseMutationResult<Result<Name>, Failure, Params<Name>> {
  return useMutation({
    async mutationFn(params) {
      const token = readToken();
      const headers = { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) };
      const request = { method: "POST", headers, body: JSON.stringify(params) };
      const response = await fetch(`/api/${name}`, request).catch(() => undefined);
      const answer = await response?.json().catch(() => undefined);
      return response?.ok && answer ? answer : Promise.reject(answer?.message ? answer : NO_ANSWER);
    },
  });
}
