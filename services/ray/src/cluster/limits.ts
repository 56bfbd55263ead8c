export const MOST_GROUPS = 255;
export const MOST_WORKERS = 10_000;
