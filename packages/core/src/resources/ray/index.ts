export const rayKinds = {};
