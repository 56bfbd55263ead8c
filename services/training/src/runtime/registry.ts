import type { Controller, Factory } from "@remuda/core/controller";
import { ClusterTrainingRuntime, keyOf, type Ref, TrainingRuntime, type TrainJob } from "@remuda/core/resources";
import { inject, injectable, tokens } from "@remuda/core/service";

export type RuntimeController = Controller<TrainingRuntime>;

/** The kinds of runtime that a `runtimeRef` may name, by API group and kind. */
@injectable()
export class RuntimeRegistry {
  readonly all: readonly RuntimeController[];

  constructor(@inject(tokens.factory) factory: Factory) {
    this.all = [factory.for(TrainingRuntime), factory.for(ClusterTrainingRuntime)];
  }

  get kinds(): string[] {
    return this.all.map(({ kind }) => `${kind.group}/${kind.kind}`);
  }

  /** Where a job's runtime would be. Undefined if its kind is unknown. */
  locate({ metadata, spec: { runtimeRef } }: TrainJob): { runtimes: RuntimeController; ref: Ref } | undefined {
    const runtimes = this.all.find(({ kind }) => kind.group === runtimeRef.apiGroup && kind.kind === runtimeRef.kind);
    const namespace = runtimes?.kind.namespaced ? metadata.namespace : undefined;
    return runtimes && { runtimes, ref: { namespace, name: runtimeRef.name } };
  }

  /** The `runtimeKey` of a job's runtime. */
  keyFor(job: TrainJob): string | undefined {
    const place = this.locate(job);
    return place && runtimeKey(place.runtimes, place.ref);
  }
}

/** The index of TrainJobs by `runtimeKey`. */
export const BY_RUNTIME = "runtime";

export function runtimeKey({ kind }: RuntimeController, ref: Ref): string {
  return `${kind.group}/${kind.kind}/${keyOf(ref)}`;
}
