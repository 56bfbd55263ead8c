const ignore = () => undefined;

export const quiet = { debug: ignore, info: ignore, warn: ignore, error: ignore };
