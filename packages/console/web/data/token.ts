// The token is never in a cookie: a browser sends those to every port of a host, and so to other users' servers.

const KEY = "remuda-token";

export function readToken(): string | undefined {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? undefined;
}

/** A Kubernetes token is kept only as long as the tab. */
export function keepBearerToken(token: string | undefined): void {
  if (token) sessionStorage.setItem(KEY, token);
  else sessionStorage.removeItem(KEY);
}

/** The printed address ends in `#token=...`. It is taken out, so that a view's address can be shared. */
export function takeTokenFromAddress(): boolean {
  const token = /^#token=([0-9a-f]{32})$/.exec(location.hash)?.[1];
  if (!token) return false;
  localStorage.setItem(KEY, token);
  history.replaceState(history.state, "", location.pathname + location.search);
  return true;
}
