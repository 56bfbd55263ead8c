import { AITrainingJob } from "./ai-training-job.ts";

export * from "./ai-training-job.ts";

export const elasticKinds = { aiTrainingJob: AITrainingJob };
