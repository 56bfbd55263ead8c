// One file, so that these suites start one real node between them.
import "./node/network.ts";
import "./node/elastic.ts";
import "./node/training.ts";
import "./node/gpu.ts";
import "./node/ray-service.ts";
