import { elasticSettings } from "./elastic/index.ts";

export const settings = { ...elasticSettings };
