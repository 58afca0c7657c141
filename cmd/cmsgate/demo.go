package main

import (
	"github.com/spf13/cobra"

	"github.com/cmsgate/cmsgate/internal/demo"
)

func demoCommand() *cobra.Command {
	var stay bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Play both CMSs against a real gateway; needs no config and no Redis",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return demo.Run(cmd.Context(), registry, cmd.OutOrStdout(), stay)
		},
	}
	cmd.Flags().BoolVar(&stay, "stay", false, "keep the gateway serving afterwards, until Ctrl-C")
	return cmd
}
