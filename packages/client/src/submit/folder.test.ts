import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MOST_FOLDER_BYTES, packFolder } from "./folder.ts";

function folderOf(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), "folder-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

const empty = (...paths: string[]) => Object.fromEntries(paths.map((path) => [path, ""]));

test("a folder within a repository sends the files that git would add", async () => {
  const root = folderOf({
    ".gitignore": "\uFEFF*.ckpt\r\nbuild/\r\n/top.txt\r\nwork/runs\r\n",
    "work/.gitignore": "!keep.ckpt\ndata/*\n!data/README\n",
    "work/deep/.gitignore": "!build/\n*.py\n",
    ...empty(
      "work/a.ckpt",
      "work/A.CKPT",
      "work/keep.ckpt",
      "work/top.txt",
      "work/runs/1",
      "work/build/x",
      "work/mine.txt",
      "work/...",
    ),
    ...empty(
      "work/data/big",
      "work/data/README",
      "work/deep/build/y",
      "work/deep/build/z.ckpt",
      "work/deep/z.py",
      "work/z.py",
    ),
  });
  const git = (...args: string[]) =>
    execFileSync("git", args, { cwd: join(root, "work"), encoding: "utf8", env: { PATH: process.env.PATH } });
  git("init", "--quiet", root);
  writeFileSync(join(root, ".git/info/exclude"), "mine.txt\n");
  const { files, archive } = await packFolder(join(root, "work"));
  const wanted = git("ls-files", "--others", "--exclude-standard").trim().split("\n");
  expect(files.toSorted()).toEqual(wanted.sort());
  const packed = execFileSync("tar", ["-tz"], { input: archive, encoding: "utf8" }).match(/(?<=^\.\/).*[^/\n]$/gm);
  expect(packed).toEqual(files);
});

test("credentials are left out by name or by content, unless .remudaignore asks for them", async () => {
  const key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }).toString();
  const root = folderOf({
    ...empty(
      ".env",
      ".env.example",
      ".aws/config",
      "deep/id_rsa",
      "vocab.key",
      "credentials/__init__.py",
      "tokenizer.json",
      "skipped",
    ),
    "account.json": JSON.stringify({ private_key: key }),
    "parse.py": 'HEADER = "-----BEGIN PRIVATE KEY-----"',
    ".gitignore": "!.env\n",
    ".remudaignore": "!vocab.key\nskipped\n.*ignore\n",
  });
  expect(await packFolder(root)).toMatchObject({
    files: [".env.example", "credentials/__init__.py", "parse.py", "tokenizer.json", "vocab.key"],
    credentials: [".aws/", ".env", "account.json", "deep/id_rsa"],
  });
});

test.for(["*\n!*/\n!src/**\n", "!*\n", "!src/\n!*.json\n!src/.e?v\n"])(
  "the wildcards of %j send no credentials, and a line that names one does",
  async (lines) => {
    const root = folderOf({
      ...empty("src/train.py", "src/.env", "src/credentials.json", "src/vocab.key"),
      ".remudaignore": `${lines}!src/vocab.key\r\n.remudaignore\n`,
    });
    expect(await packFolder(root)).toMatchObject({
      files: ["src/train.py", "src/vocab.key"],
      credentials: ["src/.env", "src/credentials.json"],
    });
  },
);

test("a link is never followed, and one that leaves the folder is remarked on", async () => {
  const root = folderOf({ "work/a": "", "outside/b": "" });
  for (const [link, target] of Object.entries({ inner: "a", outer: "../outside", loop: "." }))
    symlinkSync(target, join(root, "work", link));
  expect(await packFolder(join(root, "work"))).toMatchObject({
    files: ["a", "inner", "loop", "outer"],
    outwardLinks: ["outer"],
  });
});

test("a folder past the limit is refused, with its largest files", async () => {
  const root = folderOf(empty("model.pt", "data/x.npy"));
  truncateSync(join(root, "model.pt"), MOST_FOLDER_BYTES);
  expect((await packFolder(root)).bytes).toBe(MOST_FOLDER_BYTES);
  truncateSync(join(root, "data/x.npy"), 2 ** 31);
  await expect(packFolder(root)).rejects.toThrow(
    /holds 2.1 GiB, and at most 16 MiB .* data\/x.npy \(2 GiB\), model.pt \(16 MiB\)/,
  );
});
