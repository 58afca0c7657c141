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
}
