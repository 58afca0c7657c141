package chaos

import (
	"fmt"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
)

// harm is one way to break the promise.
type harm string

const (
	lostByStream      harm = "the stream lost an event"
	lostByIndex       harm = "the index lost a change"
	lostByTrigger     harm = "no build followed an event"
	revivedInStream   harm = "the stream let an older change override a newer"
	revivedInIndex    harm = "the index holds a removed item"
	repeatNotNoticed  harm = "a repeat was not answered as a duplicate"
	letThroughTwice   harm = "an event was let through twice"
	outOfOrder        harm = "an item's event arrived before the one ahead of it"
	neverLetThrough   harm = "the stream got an event that it should not have"
	releasedEarly     harm = "a held event arrived before its deploy"
	stuck             harm = "work is stuck"
	damagedOrGivenUp  harm = "the database is damaged or has dead letters"
	examplesOfOneHarm      = 5
)

// findings has a count and the first few examples of each harm.
type findings map[harm]*finding

type finding struct {
	count    int
	examples []string
}

func (f findings) add(h harm, example any) {
	if f[h] == nil {
		f[h] = &finding{}
	}
	if f[h].count++; f[h].count <= examplesOfOneHarm {
		f[h].examples = append(f[h].examples, fmt.Sprint(example))
	}
}

// check compares what was acknowledged with what the destinations hold. Call it after the load has ended.
func (s *site) check(patience time.Duration) findings {
	found := findings{}
	if left := s.drain(patience); left > 0 {
		found.add(stuck, ask[string](s.t, databaseOf(s.Gateway), fmt.Sprintf(`
			SELECT '%d left, such as ' || coalesce(group_concat(lane, '; '), 'jobs with no lane') FROM (
				SELECT format('%%s, due in %%d s, after %%d attempts: %%s', name, due / 1e9 - unixepoch(), attempts, last_error) AS lane
				FROM lanes JOIN destinations ON id = destination LIMIT 3)`, left)))
	}
	if state := ask[string](s.t, databaseOf(s.Gateway),
		`SELECT coalesce((SELECT detail FROM outcomes WHERE ending = 'dead'), quick_check) FROM pragma_quick_check`); state != "ok" {
		found.add(damagedOrGivenUp, state)
	}
	for _, c := range s.load.forgotten {
		found.add(repeatNotNoticed, c)
	}
	truth := siteAsVisitorsSeeIt(s.load.changes)
	arrived := found.checkStream(s.load.changes, truth, s.arrivals.read())
	found.checkIndex(truth, s.documents())
	found.checkTrigger(s.load.changes, len(arrived), s.builds.read())
	return found
}

// siteAsVisitorsSeeIt is the whole model: each item's last publish or removal.
func siteAsVisitorsSeeIt(changes []*change) map[item]*change {
	last := map[item]*change{}
	for _, c := range changes {
		if c.moves() && (last[c.item] == nil || c.step > last[c.item].step) {
			last[c.item] = c
		}
	}
	return last
}

// checkStream returns the sequence of each change that arrived.
func (f findings) checkStream(changes []*change, truth map[item]*change, arrivals []arrival) map[*change]int64 {
	byID := make(map[string]*change, len(changes))
	for _, c := range changes {
		byID[c.eventID] = c
	}
	arrived, newest, state := map[*change]int64{}, map[item]int64{}, map[item]*change{}
	for _, a := range arrivals {
		c := byID[a.ID]
		switch {
		case c == nil || c.is != a.Type || c.item.id != a.Item.ID || (c.requests == 1 && c.verdicts[0] == dedupe.Stale):
			f.add(neverLetThrough, a)
			continue
		case arrived[c] == a.Sequence:
			// A retry, which a receiver knows by its id and sequence.
			continue
		case arrived[c] != 0:
			f.add(letThroughTwice, c)
		case c.awaitsDeploy && a.deployedAt < c.at.UnixNano():
			f.add(releasedEarly, c)
		case c.item.id != 0 && a.Sequence < newest[c.item]:
			f.add(outOfOrder, c)
		case c.moves() && state[c.item] != nil && c.step < state[c.item].step:
			f.add(revivedInStream, c)
		}
		arrived[c], newest[c.item] = a.Sequence, max(newest[c.item], a.Sequence)
		if c.moves() {
			state[c.item] = c
		}
	}
	for _, c := range changes {
		// With its first answer lost, a change is only ever answered as a duplicate.
		owed := !c.moves() || truth[c.item] == c || slices.Contains(c.verdicts, dedupe.Accepted)
		if owed && arrived[c] == 0 {
			f.add(lostByStream, c)
		}
	}
	return arrived
}

func (f findings) checkIndex(truth map[item]*change, titles map[item]string) {
	for it, c := range truth {
		if it.cms == willo && c.is == event.Published && titles[it] != c.title() {
			f.add(lostByIndex, fmt.Sprintf("%v; it has %q", c, titles[it]))
		}
	}
	for it := range titles {
		if c := truth[it]; c == nil || c.is != event.Published {
			f.add(revivedInIndex, c)
		}
	}
}

func (f findings) checkTrigger(changes []*change, events int, builds []build) {
	covered, lastBuild := 0, time.Time{}
	for _, b := range builds {
		covered, lastBuild = covered+b.Events, b.at
	}
	if covered < events {
		f.add(lostByTrigger, fmt.Sprintf("builds cover %d events of %d", covered, events))
	}
	// The last change is a deploy, which is always let through.
	if last := changes[len(changes)-1]; !lastBuild.After(last.firstSent) {
		f.add(lostByTrigger, last)
	}
}
