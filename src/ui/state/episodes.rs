//! The list of what happened: the episodes, and the holes and reboots between them.

use super::direction::Direction;
use crate::{base::units::Nanos, findings::Episode, sample::Break, ui::model::Model};

#[derive(Debug, Clone)]
pub enum Listed {
    Episode(Episode),
    Break(Break),
}

/// Finds a row again, though the list grows at one end and shrinks at the other.
#[derive(Debug, Clone, PartialEq)]
pub struct ListedKey {
    from: Nanos,
    id: &'static str,
    cgroup: Option<String>,
}

impl Listed {
    pub fn from(&self) -> Nanos {
        match self {
            Self::Episode(episode) => episode.from,
            Self::Break(found) => found.from,
        }
    }

    /// What Enter shows: the worst moment of an episode, and the last sample before a break.
    pub fn moment(&self) -> Nanos {
        match self {
            Self::Episode(episode) => episode.worst_at,
            Self::Break(found) => found.from,
        }
    }

    pub fn key(&self) -> ListedKey {
        match self {
            Self::Episode(episode) => ListedKey { from: episode.from, id: episode.id, cgroup: episode.cgroup.clone() },
            Self::Break(found) => ListedKey { from: found.from, id: found.kind.into_str(), cgroup: None },
        }
    }
}

pub struct EpisodeList {
    /// By their start.
    pub rows: Vec<Listed>,
    pub place: usize,
}

impl EpisodeList {
    /// Until a row is `chosen`, the selected one is the latest that had begun by the moment on show.
    pub fn of(model: &Model, chosen: Option<&ListedKey>) -> Self {
        let mut rows = Vec::new();
        if let Some(episodes) = &model.episodes {
            rows.extend(episodes.breaks().iter().copied().map(Listed::Break));
            rows.extend(episodes.list().into_iter().map(Listed::Episode));
        }
        rows.sort_by_key(Listed::from);
        let time = chosen.map(|chosen| chosen.from).or(model.snapshot.as_ref().map(|shown| shown.unix_time));
        let place = rows.iter().position(|row| Some(&row.key()) == chosen);
        let place = place.or_else(|| rows.iter().rposition(|row| Some(row.from()) <= time));
        Self { place: place.unwrap_or(0), rows }
    }

    pub fn selected(&self) -> Option<&Listed> {
        self.rows.get(self.place)
    }

    pub fn key_after(&self, by: usize, direction: Direction) -> Option<ListedKey> {
        self.rows.get(direction.advance(self.place, by, self.rows.len())).map(Listed::key)
    }
}
