import { messaging as gc } from "../../services/gc/src/messaging.ts";
import { messaging as gpu } from "../../services/gpu/src/messaging.ts";
import { messaging as ray } from "../../services/ray/src/messaging.ts";
import { messaging as training } from "../../services/training/src/messaging.ts";
import { messaging as watcher } from "../../services/watcher/src/messaging.ts";

export const declarations = [watcher, ray, training, gpu, gc];
