cluster: []
namespaced: []
