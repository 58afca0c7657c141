package chaos

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
)

const (
	willo   = "willo"
	agility = "agility"

	// shuffleWindow is how many deliveries wait to be picked at random.
	shuffleWindow = 200
)

// item is a post or page. The zero id stands for the whole site.
type item struct {
	cms string
	id  int
}

// change is one thing that happened in a CMS. The model knows an item's true
// order by step, and never by the times that the gateway has to go by.
type change struct {
	item         item
	step         int
	is           event.Type
	at           time.Time
	awaitsDeploy bool

	// What the load has seen of it, under the load's lock.
	eventID   string
	requests  int
	verdicts  []dedupe.Verdict
	firstSent time.Time
}

func (c *change) moves() bool { return c.is == event.Published || c.is == event.Removed }

func (c *change) title() string { return "step " + strconv.Itoa(c.step) }

func (c *change) String() string {
	return fmt.Sprintf("%s %d, step %d, %s (%s, answered %v)", c.item.cms, c.item.id, c.step, c.is, c.eventID, c.verdicts)
}

func (c *change) sample() adapters.Sample {
	kind := event.KindContent
	if c.item.id%3 == 0 {
		kind = event.KindPage
	}
	return adapters.Sample{
		Type: c.is, Time: c.at, AwaitsDeploy: c.awaitsDeploy,
		Item: event.Item{ID: strconv.Itoa(c.item.id), Kind: kind, Version: int64(c.step + 1), Title: c.title()},
	}
}

// webhook is a change on its way. Its body is made once, and is not kept with the change.
type webhook struct {
	*change
	body []byte
}

// history makes up an endless run of edits, and hands them out repeated and
// shuffled. An item is never edited after its few changes, so no later change
// can cover up one that went wrong.
type history struct {
	random  *rand.Rand
	clock   time.Time
	items   int
	waiting []*webhook
}

func newHistory(random *rand.Rand) *history {
	return &history{random: random, clock: time.Now().Add(-24 * time.Hour).Truncate(time.Second)}
}

func (h *history) next() *webhook {
	for len(h.waiting) < shuffleWindow {
		h.addItem()
	}
	n := h.random.IntN(len(h.waiting))
	picked := h.waiting[n]
	if repeats := h.random.IntN(8) == 0; !repeats {
		h.waiting = append(h.waiting[:n], h.waiting[n+1:]...)
	}
	return picked
}

func (h *history) addItem() {
	h.items++
	// Each CMS's changes are as close together as its times can tell apart.
	it, tick := item{willo, h.items}, time.Millisecond
	if h.random.IntN(2) == 0 {
		it.cms, tick = agility, 100*time.Nanosecond
	}
	at, previous := h.clock, event.Type("")
	h.clock = h.clock.Add(10 * time.Millisecond)
	for step := range 1 + h.random.IntN(6) {
		c := &change{item: it, step: step, is: event.Published, awaitsDeploy: it.cms == willo && h.random.IntN(5) == 0}
		switch roll := h.random.IntN(10); {
		case roll < 4:
			c.is = event.Removed
		case roll == 4 && it.cms == agility:
			c.is = event.Saved
		}
		if tie := previous == event.Published && c.is == event.Removed && h.random.IntN(4) == 0; !tie {
			at = at.Add(tick)
		}
		c.at, previous = at, c.is
		h.waiting = append(h.waiting, &webhook{change: c})
	}
	if h.random.IntN(40) == 0 {
		h.waiting = append(h.waiting, deploy(h.clock))
	}
}

func deploy(at time.Time) *webhook {
	return &webhook{change: &change{item: item{cms: willo}, is: event.SiteDeployed, at: at}}
}
