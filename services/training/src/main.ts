import { runService } from "@remuda/core/service";
import { composeElastic } from "./elastic/index.ts";
import { messaging } from "./messaging.ts";
import { settings } from "./settings.ts";
import { composeTrainJobs } from "./train-jobs.ts";

await runService({
  messaging,
  settings,
  compose(container, values) {
    composeTrainJobs(container);
    composeElastic(container, values);
  },
});
