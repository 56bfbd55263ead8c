import { type BatchScheduler, copiedLabels, type Member, totalRequests, wantsGang } from "./scheduler.ts";

const TASK_GROUPS = "yunikorn.apache.org/task-groups";
const TASK_GROUP_NAME = "yunikorn.apache.org/task-group-name";

function taskGroup(member: Member): object {
  const { requests: _, ...placement } = member.needs;
  return {
    name: member.group,
    minMember: member.minCount,
    minResource: totalRequests([member], () => 1),
    ...placement,
  };
}

export const yunikorn: BatchScheduler = {
  schedulerName: "yunikorn",
  takesSubmitter: true,
  marks(cluster, members, group) {
    const labels = copiedLabels(cluster, {
      "yunikorn.apache.org/app-id": "applicationId",
      "yunikorn.apache.org/queue": "queue",
    });
    if (!wantsGang(cluster)) return { labels };
    const given = cluster.metadata.annotations?.[TASK_GROUPS];
    // YuniKorn refuses a task group with no members.
    const gang = members.filter(({ minCount }) => minCount > 0);
    const isMember = Boolean(given) || gang.some((member) => member.group === group);
    const taskGroups = given || JSON.stringify(gang.map(taskGroup));
    return { labels, annotations: { [TASK_GROUPS]: taskGroups, ...(isMember && { [TASK_GROUP_NAME]: group }) } };
  },
};
