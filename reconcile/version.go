package reconcile

import (
	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/store"
)

// alignVersion gives a state the API's number for the version that its webhook
// announced. Nothing promises that the two number versions alike, so until a
// look has seen them agree, the version read just after a webhook is taken for
// that webhook's. From then on any other number means a lost publish.
func (s *site) alignVersion(tx *store.Tx, r *row, state *dedupe.State, reading adapters.Reading) error {
	version := reading.Item.Version
	if !state.Live || !reading.Live || version == 0 || state.Origin == event.FromSync || state.Origin == event.FromBackfill {
		return nil
	}
	proof := "versions/" + string(r.item.Kind)
	if _, agree, err := store.One(tx, store.Value[int], `SELECT 1 FROM cursors WHERE source = ? AND feed = ?`, s.source.Name, proof); agree || err != nil {
		return err
	}
	entry, err := dedupe.EntryAt(tx, state.Sequence)
	if err != nil {
		return err
	}
	announced := entry.Event.Item.Version
	if version == announced {
		return s.saveCursor(tx, proof, cursor{complete: true})
	}
	readAtOnce := !r.pending && r.version == version && r.readAt < store.TimeOf(entry.Event.ReceivedAt.Add(s.source.Settle))
	// Reads take a lower number for lag, and leave it to the look.
	if readAtOnce || (r.pending && version < announced) {
		state.Known.Version = version
	}
	return nil
}
