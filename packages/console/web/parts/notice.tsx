import { Text } from "@mantine/core";
import { CircleAlert, CircleCheck, Info, type LucideIcon, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Tone } from "./badge.tsx";
import classes from "./parts.module.css";

const ICONS = { plain: Info, accent: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

interface Props {
  tone: Tone;
  title?: ReactNode;
  icon?: LucideIcon;
  role?: "alert" | "status";
  children?: ReactNode;
}

export function Notice({ tone, title, icon: Icon = ICONS[tone], role, children }: Props): ReactNode {
  return (
    <div className={classes.notice} data-tone={tone} role={role}>
      <Icon size={18} />
      <div>
        {title && <Text fw={600}>{title}</Text>}
        {children}
      </div>
    </div>
  );
}
