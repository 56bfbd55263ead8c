import { Text } from "@mantine/core";
import { Component, type ReactNode } from "react";
import { Notice } from "../parts/notice.tsx";

/** Keeps a fault in one screen from taking the menu with it. */
export class Crashes extends Component<{ children: ReactNode }, { error?: string }> {
  override state: { error?: string } = {};

  static getDerivedStateFromError(error: unknown): { error: string } {
    return { error: String(error) };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Notice tone="bad" role="alert" title="This screen could not be drawn">
        <Text size="sm">{this.state.error}</Text>
        <Text size="sm">Load the page again. If that does not help, report this message.</Text>
      </Notice>
    );
  }
}
