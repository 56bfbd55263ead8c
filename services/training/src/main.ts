import { runService } from "@remuda/core/service";
import { service } from "./index.ts";

await runService(service);
