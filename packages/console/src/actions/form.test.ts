import { expect, test } from "vitest";
import { failureOf } from "../failure.ts";
import { type Form, readForm } from "./form.ts";

test("a form is read as the command reads its flags", async () => {
  const form = {
    command: `python train.py --note "a b" {lr}`,
    gpus: " 0.5 ",
    timeLimit: "2h",
    env: "A=1=2\n\n",
    sweep: "lr=1,2",
    image: "",
  };
  expect(await readForm("team-a", form)).toMatchObject({
    name: expect.stringMatching(/^train-\w{5}$/),
    command: ["python", "train.py", "--note", "a b", "{lr}"],
    settings: { gpus: 0.5, timeLimit: 7200, env: { A: "1=2" } },
    sweep: [{ lr: "1" }, { lr: "2" }],
  });
});

test.for<[Form, string, RegExp]>([
  [{ command: "a && b" }, "command", /^has &&, which needs a shell/],
  [{ command: "echo 'open" }, "command", /quot/],
  [{ nodes: "0" }, "nodes", /^"0" must be a whole number from 1/],
  [{ memory: "64" }, "memory", /^"64" must be an amount with a unit/],
  [{ gpuModel: "H100" }, "gpuModel", /^needs a number of GPUs/],
  [{ env: "KEY" }, "env", /^"KEY" has no value/],
  [{ env: "1x=2" }, "env", /^the variable 1x: must be the name/],
  [{ sweep: "lr" }, "sweep", /^"lr" must be NAME=A,B,C/],
])("%j is refused at its field", async ([form, field, message]) => {
  const failure = await readForm("team-a", { command: "true", ...form }).catch(failureOf);
  expect(failure).toHaveProperty("fields", { [field]: expect.stringMatching(message) });
});
