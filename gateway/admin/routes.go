package admin

import (
	"context"

	"github.com/cmsgate/cmsgate/operate"
)

func (s *Server) addRoutes() {
	do := s.service
	Get(s, "/status", "The gateway at a glance", func(ctx context.Context, _ struct{}) (operate.Status, error) { return do.Status(ctx) })
	Get(s, "/traffic", "Deliveries per period", do.Traffic)
	Post(s, "/pause", "Stop calling destinations", do.Pause)
	Post(s, "/resume", "End a pause or a 410", do.Resume)
	Get(s, "/events", "Search the log", do.Events)
	Get(s, "/events/{sequence}", "One entry of the log, with what the CMS sent", do.Event)
	Get(s, "/why", "The story of an item or an event", do.Why)
	Get(s, "/dead-letters", "Jobs that were given up on", do.DeadLetters)
	Task(s, "/retry", "Queue dead letters again, or discard them", do.Retry)
	Task(s, "/replay", "Send a destination past events again", do.Replay)
	Task(s, "/reparse", "Parse unreadable deliveries again", do.Reparse)
	Task(s, "/recover", "Take in the webhooks that a CMS sent and that never arrived", do.Recover)
	Task(s, "/sync", "List all that a CMS has published, and correct what differs", do.Sync)
	Task(s, "/reindex", "Write the newest state of every item to an index", do.Reindex)
	Task(s, "/forget", "Delete the data of a name that has left the config", do.Forget)
	Post(s, "/send", "Make a test call to a destination", do.Try)
}
