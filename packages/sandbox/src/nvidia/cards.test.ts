import { expect, test } from "vitest";
import { cardsIn, driverLibraries } from "./cards.ts";

/** A stand-in for one card's part of `nvidia-smi --query`, cut down to the fields that are read and their look-alikes. */
const section = (bus: string, minor: string, mig = "Disabled") => `
GPU 00000000:${bus}:00.0
    Product Name                          : NVIDIA H100 80GB HBM3
    MIG Mode
        Current                           : ${mig}
        Pending                           : Enabled
    GPU UUID                              : GPU-0000-${bus}
    Minor Number                          : ${minor}
    GPU Part Number                       : 2330-885-A1
    FB Memory Usage
        Total                             : 81559 MiB
        Reserved                          : 480 MiB
    BAR1 Memory Usage
        Total                             : 131072 MiB
`;
const HEADER = "==============NVSMI LOG==============\n\nAttached GPUs                             : 2\n";

test("a card's device node goes by its minor number, and a card that MIG has split is left out", () => {
  expect(cardsIn(HEADER + section("1A", "0", "Enabled") + section("4B", "5"))).toEqual([
    {
      uuid: "GPU-0000-4B",
      model: "NVIDIA H100 80GB HBM3",
      memoryMiB: 81_559,
      devices: ["/dev/nvidia5", "/dev/nvidiactl", "/dev/nvidia-uvm"],
    },
  ]);
});

test("a card with no device node, as under WSL, is named as the cause", () => {
  expect(() => cardsIn(section("01", "N/A"))).toThrow("gives a card no Minor Number");
});

test("of the loader's libraries, only the driver's 64-bit ones are taken", () => {
  const listing = `
	libcudart.so.12 (libc6,x86-64) => /usr/local/cuda/lib64/libcudart.so.12
	libcuda.so.1 (libc6) => /usr/lib/i386-linux-gnu/libcuda.so.1
	libcuda.so.1 (libc6,x86-64) => /usr/lib/x86_64-linux-gnu/libcuda.so.1
	libcuda.so.1 (libc6,x86-64) => /opt/old/libcuda.so.1
	libnvidia-ml.so.1 (libc6,x86-64, OS ABI: Linux 2.3.99) => /usr/lib64/libnvidia-ml.so.1`;
  expect(driverLibraries(listing)).toEqual({
    "/usr/local/nvidia/lib64/libcuda.so.1": "/usr/lib/x86_64-linux-gnu/libcuda.so.1",
    "/usr/local/nvidia/lib64/libnvidia-ml.so.1": "/usr/lib64/libnvidia-ml.so.1",
  });
  expect(() => driverLibraries("")).toThrow("does not list libcuda.so.1");
});
