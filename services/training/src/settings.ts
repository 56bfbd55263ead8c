import { elasticSettings } from "./elastic/settings.ts";

export const settings = elasticSettings;
