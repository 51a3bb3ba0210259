//! Asks `llvm-mc-22` what words mean, thousands at a time.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::process::{Command, Output, Stdio};
use std::thread;

use amdgpu_isa::format::Window;

const PROGRAM: &str = "llvm-mc-22";

/// Follows each question. It shows in the answer unless the instruction takes it for a literal.
const TRAILER: (u32, &str) = (0xbf80_abcd, "s_nop 0xabcd");
/// Ends each answer.
const SEPARATOR: (u32, &str) = (0xbf80_dcba, "s_nop 0xdcba");

#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub(crate) processor: &'a str,
    pub(crate) wave_size: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Question {
    pub(crate) words: Window,
    pub(crate) length: usize,
}

pub(crate) struct Answer {
    pub(crate) text: String,
    pub(crate) has_literal: bool,
}

pub(crate) fn run(arguments: &[&str], input: &str, errors: Stdio) -> io::Result<Output> {
    let mut child = Command::new(PROGRAM)
        .arg("-triple=amdgcn-amd-amdhsa")
        .args(arguments)
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(errors)
        .spawn()
        .map_err(|error| {
            io::Error::other(format!("cannot run {PROGRAM}, which ci/setup installs: {error}"))
        })?;
    let mut stdin = child.stdin.take().expect("it was piped");
    thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    })
}

pub(crate) fn processors() -> io::Result<Vec<String>> {
    let help = run(&["-mcpu=help"], "", Stdio::piped())?;
    let text = String::from_utf8_lossy(&help.stderr);
    let lines = text.lines().filter(|line| line.contains("- Select the gfx"));
    Ok(lines.filter_map(|line| Some(line.split_whitespace().next()?.to_owned())).collect())
}

impl Machine<'_> {
    pub(crate) fn flags(self) -> [String; 2] {
        // Without true16, LLVM does not tell which operands are halves of registers.
        let has_halves = self.processor.starts_with("gfx11") || self.processor.starts_with("gfx12");
        let halves = if has_halves { ",+real-true16" } else { "" };
        [format!("--mcpu={}", self.processor), format!("--mattr=+wavefrontsize{}{halves}", self.wave_size)]
    }

    /// `None` stands for words that are no instruction.
    pub(crate) fn disassemble(self, questions: &[Question]) -> io::Result<Vec<Option<Answer>>> {
        if questions.is_empty() {
            return Ok(Vec::new());
        }
        // Brackets make LLVM give up on the rest of a line that does not start with an instruction.
        let mut input = String::new();
        for question in questions {
            for line in [&[&question.words[..question.length], &[TRAILER.0]].concat()[..], &[SEPARATOR.0]] {
                input.push('[');
                line.iter().flat_map(|word| word.to_le_bytes()).for_each(|byte| _ = write!(input, "{byte} "));
                input.push_str("]\n");
            }
        }
        let [processor, features] = self.flags();
        let output = run(&["--disassemble", &processor, &features], &input, Stdio::null())?;
        match (output.status.code(), questions) {
            (Some(_), _) => read_answers(&output, questions.len()),
            // LLVM crashes on some invalid words.
            (None, [_]) => Ok(vec![None]),
            (None, _) => {
                let (first, second) = questions.split_at(questions.len() / 2);
                Ok(self.disassemble(first)?.into_iter().chain(self.disassemble(second)?).collect())
            }
        }
    }
}

fn read_answers(output: &Output, count: usize) -> io::Result<Vec<Option<Answer>>> {
    let answer = |printed: &str| {
        let text = printed.trim().lines().next()?.to_owned();
        Some(Answer { text, has_literal: !printed.contains(TRAILER.1) })
    };
    let printed = String::from_utf8_lossy(&output.stdout);
    let answers: Vec<_> = printed.trim_end().split_terminator(SEPARATOR.1).map(answer).collect();
    if answers.len() == count {
        Ok(answers)
    } else {
        Err(io::Error::other(format!("{PROGRAM} gave {} answers to {count} questions", answers.len())))
    }
}
