package event

import (
	"cmp"
	"time"
)

// Position is an event's place in its item's history.
type Position struct {
	Time    time.Time
	Removal bool
	Version int64
	EventID string
}

// Position returns the place of an event that moves an item.
func (e *Event) Position() Position {
	return Position{Time: e.OccurredAt, Removal: e.Action == Remove, Version: e.Item.Version, EventID: e.ID}
}

// Compare orders two positions, older first. The CMS's time decides, not the
// version, because a page's removal has version 0. On equal times a removal
// beats a publish; then the higher version wins, then the higher event id.
func (p Position) Compare(other Position) int {
	return cmp.Or(
		p.Time.Compare(other.Time),
		cmp.Compare(p.rank(), other.rank()),
		cmp.Compare(p.Version, other.Version),
		cmp.Compare(p.EventID, other.EventID),
	)
}

func (p Position) rank() int {
	if p.Removal {
		return 1
	}
	return 0
}
