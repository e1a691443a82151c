# A two-channel LED driver for pyvisa-sim.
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
      output:
        default: "OFF"
        getter: {q: "OUTP?", r: "{:s}"}
        setter: {q: "OUTP {:s}"}
        specs: {valid: ["ON", "OFF"], type: str}
      level:
        default: 0.0
        getter: {q: "SOUR:CURR?", r: "{:g}"}
        setter: {q: "SOUR:CURR {:g}"}
        specs: {min: 0, max: 1, type: float}
      channel:
        default: 1
        getter: {q: "INST:NSEL?", r: "{:d}"}
        setter: {q: "INST:NSEL {:d}"}
        specs: {min: 1, max: 2, type: int}
resources:
  ASRL1::INSTR: {device: led}
