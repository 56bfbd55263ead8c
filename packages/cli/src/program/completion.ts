import { Argument, type Command } from "commander";
import { complete } from "../commands/complete.ts";
import { examples } from "./options.ts";

/** Each passes the words up to the cursor to `remuda __complete`, and offers files where that prints nothing. */
const SCRIPTS = {
  bash: `_remuda() {
  local words IFS=$' \\t\\n'
  read -ra words <<<"\${COMP_LINE:0:COMP_POINT}"
  [[ \${COMP_LINE:COMP_POINT-1:1} == " " ]] && words+=("")
  IFS=$'\\n'
  COMPREPLY=($(remuda __complete -- "\${words[@]:1}" 2>/dev/null))
}
complete -o default -F _remuda remuda`,
  zsh: `_remuda() {
  local -a found
  found=(\${(f)"$(remuda __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( \${#found} )); then compadd -a found; else _files; fi
}
compdef _remuda remuda`,
  fish: `function __remuda_complete
  set -l current (commandline -ct)
  set -l found (remuda __complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
  if set -q found[1]; printf '%s\\n' $found; else; __fish_complete_path "$current"; end
end
complete -c remuda -f -a '(__remuda_complete)'`,
};

export function addCompletion(program: Command): void {
  program
    .command("completion")
    .description("print the script that makes a shell complete commands, flags and the names of jobs")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .addHelpText(
      "after",
      examples(
        ["source <(remuda completion bash)", "In ~/.bashrc; for zsh, the same in ~/.zshrc after compinit"],
        ["remuda completion fish | source", "In ~/.config/fish/config.fish"],
      ),
    )
    .action((shell: keyof typeof SCRIPTS) => console.log(SCRIPTS[shell]));

  program
    .command("__complete", { hidden: true })
    .argument("[words...]")
    .action(async (words: string[]) => {
      for (const each of await complete(program, words)) console.log(each);
    });
}
