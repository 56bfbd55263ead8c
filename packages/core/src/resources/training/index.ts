export const trainingKinds = {};
