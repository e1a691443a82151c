# A three-channel LED driver for pyvisa-sim.
spec: "1.0"
devices:
  led:
    eom:
      ASRL INSTR: {q: "\n", r: "\n"}
    error:
      error_queue:
        - {q: "SYST:ERR?", default: '0,"No error"', command_error: '-222,"Data out of range"'}
    dialogues:
      - q: "*CLS"
    properties:
      first: {default: "OFF", getter: {q: "OUTP1?", r: "{:s}"}, setter: {q: "OUTP1 {:s}"}}
      second: {default: "OFF", getter: {q: "OUTP2?", r: "{:s}"}, setter: {q: "OUTP2 {:s}"}}
      third: {default: "OFF", getter: {q: "OUTP3?", r: "{:s}"}, setter: {q: "OUTP3 {:s}"}}
      channel:
        default: 1
        setter: {q: "INST:NSEL {:d}"}
        specs: {min: 1, max: 3, type: int}
resources:
  ASRL1::INSTR: {device: led}
