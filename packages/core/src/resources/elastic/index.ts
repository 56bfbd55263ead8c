export const elasticKinds = {};
