//! `pmctop demo`.

use super::replay;
use crate::{
    base::error::Status,
    cli::{
        args::{DemoArgs, ReplayArgs},
        console::warn,
    },
    config::Config,
    recording::Reader,
    ui,
};
use anyhow::Result;

pub fn run(args: &DemoArgs) -> Result<Status> {
    if args.display.wants_screen() {
        let theme = args.display.theme(&Config::load(None)?);
        return ui::run_demo(args.name, theme, args.display.view).map(|()| Status::FINE);
    }
    warn(&format!("this is {}, emulated: no figure was measured on hardware", args.name.title()));
    let as_replay = ReplayArgs { display: args.display.clone(), ..ReplayArgs::default() };
    replay::print_reports(&mut Reader::new(args.name.source()), &as_replay)
}
