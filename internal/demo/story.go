package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/cmsgate/cmsgate/adapters"
	"github.com/cmsgate/cmsgate/dedupe"
	"github.com/cmsgate/cmsgate/event"
	"github.com/cmsgate/cmsgate/internal/sender"
)

// What the story's receiver must end with.
var (
	wantedItems = []string{
		"blog content 412: Spring opening hours",
		"blog content 413: Summer menu",
		"site content 39: version 301",
	}
	wantedEvents = 8
)

// story is the sequence of deliveries. After a first error, its steps do nothing.
type story struct {
	ctx            context.Context
	out            io.Writer
	willo, agility *sender.Sender
	receiver       *receiver

	deliveries int
	err        error
}

func (s *story) play() error {
	start := time.Now().Add(-time.Hour)
	at := func(minute int, t event.Type, item event.Item) adapters.Sample {
		return adapters.Sample{Type: t, Item: item, Time: start.Add(time.Duration(minute) * time.Minute)}
	}
	post := func(version int64) event.Item { return event.Item{ID: "39", Version: version} }
	page := event.Item{Kind: event.KindPage, ID: "2", Version: 76}

	publish := s.sign(s.willo, at(0, event.Published, event.Item{ID: "412", Title: "Spring opening hours"}))
	s.expect("Willo publishes post 412", s.willo, publish, dedupe.Accepted)
	s.expect("Willo retries that delivery", s.willo, publish, dedupe.Duplicate)
	publish.Body = bytes.ReplaceAll(publish.Body, []byte("Spring opening hours"), []byte("Cheap watches"))
	s.expect("Someone forges a request", s.willo, publish, "")

	s.send("Agility publishes item 39, version 299", s.agility, at(1, event.Published, post(299)), dedupe.Accepted)
	s.send("Agility removes page 2", s.agility, at(4, event.Removed, page), dedupe.Accepted)
	s.send("An older publish of page 2 arrives late", s.agility, at(2, event.Published, page), dedupe.Stale)
	s.send("An editor saves a draft of item 40", s.agility, at(5, event.Saved, event.Item{ID: "40"}), dedupe.Accepted)

	held := at(6, event.Published, event.Item{ID: "413", Title: "Summer menu"})
	held.AwaitsDeploy = true
	s.send("Willo publishes post 413 on a draft site", s.willo, held, dedupe.Held)
	s.send("Willo deploys the site, releasing 413", s.willo, at(7, event.SiteDeployed, event.Item{}), dedupe.Accepted)
	s.await(5, 0)

	s.receiver.setDown(true)
	s.say("The receiver goes down")
	s.send("Agility publishes item 39, version 300", s.agility, at(8, event.Published, post(300)), dedupe.Accepted)
	s.send("Agility removes item 39", s.agility, at(9, event.Removed, post(300)), dedupe.Accepted)
	s.send("Agility publishes item 39, version 301", s.agility, at(10, event.Published, post(301)), dedupe.Accepted)
	s.await(5, 2)
	s.receiver.setDown(false)
	s.say("The receiver comes back, and gets those three in order")
	s.await(wantedEvents, 0)
	return s.conclude()
}

func (s *story) sign(cms *sender.Sender, sample adapters.Sample) adapters.Request {
	s.deliveries++
	body, sampleErr := cms.Adapter.Sample(sample)
	request, signErr := cms.Adapter.Sign(body, fmt.Sprint("demo-", s.deliveries), time.Now())
	s.err = errors.Join(s.err, sampleErr, signErr)
	return request
}

func (s *story) send(what string, cms *sender.Sender, sample adapters.Sample, want dedupe.Verdict) {
	s.expect(what, cms, s.sign(cms, sample), want)
}

// expect posts a request and prints its verdict. An empty want is a 401.
func (s *story) expect(what string, cms *sender.Sender, request adapters.Request, want dedupe.Verdict) {
	if s.err != nil {
		return
	}
	var reply sender.Reply
	if reply, s.err = cms.PostSigned(s.ctx, request); s.err != nil {
		return
	}
	fmt.Fprintf(s.out, "  %-42s %d %s%s\n", what, reply.Code, reply.Status, reply.Error)
	if reply.Status != want || (want == "" && reply.Code != http.StatusUnauthorized) {
		s.err = fmt.Errorf("wrong answer to %q", what)
	}
}

func (s *story) say(what string) {
	if s.err == nil {
		fmt.Fprintf(s.out, "  -- %s\n", what)
	}
}

func (s *story) await(taken, refused int) {
	if s.err == nil {
		s.err = s.receiver.await(s.ctx, taken, refused)
	}
}

func (s *story) conclude() error {
	if s.err != nil {
		return s.err
	}
	items, taken, _ := s.receiver.state()
	fmt.Fprintf(s.out, "\nThe receiver took %d events, and holds:\n", taken)
	for _, item := range items {
		fmt.Fprintln(s.out, " ", item)
	}
	if !slices.Equal(items, wantedItems) || taken != wantedEvents {
		return fmt.Errorf("the receiver should have taken %d events, and hold %q", wantedEvents, wantedItems)
	}
	fmt.Fprintln(s.out, "\nThat is what visitors see: page 2 stayed removed, and no draft, repeat or forgery got through.")
	return nil
}
