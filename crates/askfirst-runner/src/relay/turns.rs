//! Giving an agent its prompts one turn at a time, and stopping it.

use std::collections::VecDeque;
use std::pin::pin;
use std::time::{Duration, Instant};

use askfirst_session::wire::{EventBody, SystemInit};
use askfirst_session::{AgentCommand, Commands};
use tokio::time::{interval, timeout};

use super::Relay;
use crate::process::START_TIMEOUT;

/// An agent misses a stop that comes as its turn begins, so it is told again and again.
const REMINDER: Duration = Duration::from_secs(1);
const MOST_REMINDERS: u32 = 60;

pub(crate) const INTERRUPTED: &str = "The turn was interrupted";

/// An agent's side of the conversation. Errors are worded to follow the agent's name.
pub(crate) trait Conversation: Sync {
    /// Shakes hands, and begins or resumes a conversation.
    fn open(&self) -> impl Future<Output = Result<Opened, String>> + Send;

    /// Runs one turn to its end. An error fails only the turn.
    fn turn(&self, prompt: String, model: &str) -> impl Future<Output = Result<(), String>> + Send;

    /// Asks the agent to stop its turn.
    fn stop(&self);
}

/// A conversation that has begun.
pub(crate) struct Opened {
    pub id: String,
    /// The model that the agent would use by itself; empty if it does not say.
    pub default_model: String,
    pub version: String,
}

/// What the session has asked for and the agent has not been given.
struct Orders<'a> {
    commands: &'a mut Commands,
    prompts: VecDeque<String>,
    model: Option<String>,
}

enum Order {
    Noted,
    Interrupt { dropped_prompts: bool },
    End,
}

impl Orders<'_> {
    /// Cancel safe.
    async fn next(&mut self) -> Order {
        match self.commands.recv().await {
            None => return Order::End,
            Some(AgentCommand::Interrupt) => {
                let dropped_prompts = !std::mem::take(&mut self.prompts).is_empty();
                return Order::Interrupt { dropped_prompts };
            }
            Some(AgentCommand::Prompt(text)) => self.prompts.push_back(text),
            Some(AgentCommand::SetMode(_, reply)) => drop(reply.send(Ok(()))),
            Some(AgentCommand::SetModel(model, reply)) => {
                self.model = model;
                drop(reply.send(Ok(())));
            }
        }
        Order::Noted
    }
}

impl Relay {
    /// Serves the session until it says stop, or gives what went wrong with the agent.
    pub async fn serve(
        &self,
        agent: &impl Conversation,
        commands: &mut Commands,
    ) -> Result<(), String> {
        let model = self.launch.config.model.clone();
        let mut orders = Orders { commands, prompts: VecDeque::new(), model };
        let Some(opened) = self.open(agent, &mut orders).await? else { return Ok(()) };
        loop {
            if let Some(prompt) = orders.prompts.pop_front() {
                if self.run_turn(agent, &opened, prompt, &mut orders).await?.is_none() {
                    return Ok(());
                }
                continue;
            }
            if orders.commands.is_empty() {
                self.link.set_running(false);
            }
            if let Order::End = orders.next().await {
                return Ok(());
            }
        }
    }

    /// Says that a conversation from before a restart is lost, which only a client's `resume` may not be.
    pub fn begin_anew(&self, why: &str) -> Result<(), String> {
        if self.launch.restored.is_none() {
            return Err(format!("cannot resume that conversation ({why})"));
        }
        self.notice(&format!("The conversation cannot be resumed ({why}), so a new one begins."));
        Ok(())
    }

    /// The agent's id of the conversation to continue.
    pub fn conversation_to_resume(&self) -> Option<&str> {
        self.launch.restored.as_deref().or(self.launch.config.resume.as_deref())
    }

    /// `None` if the session ended meanwhile.
    async fn open(
        &self,
        agent: &impl Conversation,
        orders: &mut Orders<'_>,
    ) -> Result<Option<Opened>, String> {
        let mut opening = pin!(timeout(START_TIMEOUT, agent.open()));
        loop {
            tokio::select! {
                opened = &mut opening => {
                    let late = |_| format!("did not start within {START_TIMEOUT:?}");
                    return opened.map_err(late)?.map(Some);
                }
                order = orders.next() => match order {
                    Order::Noted => {}
                    Order::Interrupt { dropped_prompts } => {
                        if dropped_prompts {
                            self.end_turn(Instant::now(), Err(INTERRUPTED.to_owned()));
                        }
                        self.link.set_running(false);
                    }
                    Order::End => return Ok(None),
                },
            }
        }
    }

    /// `None` if the session ended meanwhile.
    async fn run_turn(
        &self,
        agent: &impl Conversation,
        opened: &Opened,
        prompt: String,
        orders: &mut Orders<'_>,
    ) -> Result<Option<()>, String> {
        let started = Instant::now();
        let model = orders.model.clone().unwrap_or_else(|| opened.default_model.clone());
        self.link.set_running(true);
        self.link.emit(EventBody::SystemInit(Box::new(SystemInit {
            sdk_session_id: opened.id.clone(),
            model: model.clone(),
            cwd: self.launch.config.workspace.display().to_string(),
            claude_code_version: opened.version.clone(),
            ..SystemInit::default()
        })));

        let mut turn = pin!(agent.turn(self.annotate(prompt), &model));
        let (mut is_stopping, mut reminders, mut clock) = (false, 0, interval(REMINDER));
        let ending = loop {
            tokio::select! {
                biased;
                order = orders.next() => match order {
                    Order::Noted => {}
                    Order::Interrupt { .. } => {
                        is_stopping = true;
                        clock.reset_immediately();
                    }
                    Order::End => {
                        agent.stop();
                        return Ok(None);
                    }
                },
                ending = &mut turn => break ending,
                _ = clock.tick(), if is_stopping => {
                    reminders += 1;
                    if reminders > MOST_REMINDERS {
                        return Err("went on when it was told to stop".to_owned());
                    }
                    agent.stop();
                }
            }
        };
        self.end_turn(started, if is_stopping { Err(INTERRUPTED.to_owned()) } else { ending });
        Ok(Some(()))
    }
}
