package main

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/leasehub/leasehub/azurite/azuritetest"
	"github.com/leasehub/leasehub/internal/testing/hubtest"
	"github.com/leasehub/leasehub/taskhub/taskhubtest"
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.NArg() > 0 { // runWorkers has started this binary as a worker.
		main()
		return
	}
	m.Run()
}

func TestTheTotalHoldsThroughKills(t *testing.T) {
	hubtest.Large(t)
	var out strings.Builder
	if err := run(t.Context(), azuritetest.Start(t).ConnectionString(), &out); err != nil {
		t.Fatal(err)
	}
	var made int
	if _, err := fmt.Sscanf(out.String(), "%d payments and two kills later, the total is 10000 of 10000", &made); err != nil || made < 100 || made > payments {
		t.Errorf("it printed %q", out.String())
	}
}

func TestATransferMovesMoneyUnlessTheBalanceIsTooLow(t *testing.T) {
	kit := taskhubtest.New(t)
	kit.Register(handlers()...)
	if _, err := taskhubtest.Operate(kit, transfer, "payer", Payment{To: "payee", Amount: 30}); !errors.Is(err, errOverdrawn) {
		t.Errorf("a transfer from an empty account gave %v", err)
	}
	if a, exists := taskhubtest.StateOf(kit, accounts, "payer"); exists {
		t.Errorf("it left the state %+v", a)
	}

	_, _ = taskhubtest.Operate(kit, deposit, "payer", 100)
	if left, err := taskhubtest.Operate(kit, transfer, "payer", Payment{To: "payee", Amount: 30}); left != 70 || err != nil {
		t.Errorf("the transfer gave %d, %v", left, err)
	}
	if a, _ := taskhubtest.StateOf(kit, accounts, "payee"); a.Balance != 30 {
		t.Errorf("the payee has %+v", a)
	}
}
