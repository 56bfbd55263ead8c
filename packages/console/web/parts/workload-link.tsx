import type { ReactNode } from "react";
import { Link } from "react-router";
import { type Named, useLinks } from "../data/address.ts";

export function WorkloadLink({ to }: { to: Named }): ReactNode {
  return (
    <Link to={useLinks().workload(to)} title={to.name} style={{ fontWeight: 600 }}>
      {to.name}
    </Link>
  );
}
