# The shapes and limits of Block Kit, as a JSON Schema. Lengths are in UTF-16 units.
# The rules that compare one value with another are in blockkit.go.

type: object
properties:
  blocks: # of a message
    type: array
    maxItems: 50
    items: {$ref: "#/$defs/block"}
    contains: {properties: {type: {const: table}}}
    minContains: 0
    maxContains: 1
  view: {$ref: "#/$defs/view"}

$defs:
  flag: &flag {type: boolean}
  id: &id {type: string, maxLength: 255}
  name: &name {type: string, minLength: 1, maxLength: 255}
  words: &words {type: string, minLength: 1}
  url: &url {type: string, minLength: 1, maxLength: 3000}
  long: &long {type: string, maxLength: 3000}
  style: &style {enum: [primary, danger]}

  # Text

  plainText:
    type: object
    required: [type, text]
    properties: {type: {enum: [plain_text]}, text: *words, emoji: *flag}
    additionalProperties: false
  anyText:
    if: {properties: {type: {const: mrkdwn}}}
    then:
      type: object
      required: [type, text]
      properties: {type: true, text: *words, verbatim: *flag}
      additionalProperties: false
    else: {$ref: "#/$defs/plainText"}

  plain24: &plain24 {$ref: "#/$defs/plainText", properties: {text: {maxLength: 24}}}
  plain30: &plain30 {$ref: "#/$defs/plainText", properties: {text: {maxLength: 30}}}
  plain75: &plain75 {$ref: "#/$defs/plainText", properties: {text: {maxLength: 75}}}
  plain100: &plain100 {$ref: "#/$defs/plainText", properties: {text: {maxLength: 100}}}
  plain150: &plain150 {$ref: "#/$defs/plainText", properties: {text: {maxLength: 150}}}
  plain2000: &plain2000 {$ref: "#/$defs/plainText", properties: {text: {maxLength: 2000}}}
  text75: &text75 {$ref: "#/$defs/anyText", properties: {text: {maxLength: 75}}}
  text300: &text300 {$ref: "#/$defs/anyText", properties: {text: {maxLength: 300}}}
  text2000: &text2000 {$ref: "#/$defs/anyText", properties: {text: {maxLength: 2000}}}
  text3000: &text3000 {$ref: "#/$defs/anyText", properties: {text: {maxLength: 3000}}}

  # Views

  view:
    type: object
    required: [type, blocks]
    properties: {type: {enum: [modal, home]}}
    if: {properties: {type: {const: home}}}
    then:
      properties: &view
        type: true
        blocks: {type: array, maxItems: 100, items: {$ref: "#/$defs/block"}}
        private_metadata: *long
        callback_id: *id
        external_id: *id
      additionalProperties: false
    else:
      required: [title]
      properties: {<<: *view, title: *plain24, submit: *plain24, close: *plain24, clear_on_close: *flag, notify_on_close: *flag}
      additionalProperties: false
      if: {properties: {blocks: {contains: {properties: {type: {const: input}}}}}}
      then: {required: [submit]}

  # Blocks

  block:
    type: object
    required: [type]
    properties:
      type: {enum: [divider, header, section, context, actions, input, image, rich_text, markdown, table, plan, task_card]}
    allOf:
      - if: {properties: {type: {const: divider}}}
        then:
          properties: &block {type: true, block_id: *id}
          additionalProperties: false
      - if: {properties: {type: {const: header}}}
        then:
          required: [text]
          properties: {<<: *block, text: *plain150}
          additionalProperties: false
      - if: {properties: {type: {const: section}}}
        then:
          anyOf: [{required: [text]}, {required: [fields]}]
          properties:
            <<: *block
            text: *text3000
            fields: {type: array, minItems: 1, maxItems: 10, items: *text2000}
            accessory:
              $ref: "#/$defs/element"
              properties: {type: {enum: [button, overflow, image, static_select, radio_buttons, checkboxes]}}
            expand: *flag
          additionalProperties: false
      - if: {properties: {type: {const: context}}}
        then:
          required: [elements]
          properties:
            <<: *block
            elements:
              type: array
              minItems: 1
              maxItems: 10
              items:
                if: {properties: {type: {const: image}}}
                then: {$ref: "#/$defs/element"}
                else: *text3000
          additionalProperties: false
      - if: {properties: {type: {const: actions}}}
        then:
          required: [elements]
          properties:
            <<: *block
            elements:
              type: array
              minItems: 1
              maxItems: 25
              items:
                $ref: "#/$defs/element"
                properties: {type: {enum: [button, overflow, static_select, radio_buttons, checkboxes]}}
          additionalProperties: false
      - if: {properties: {type: {const: input}}}
        then:
          required: [label, element]
          properties:
            <<: *block
            label: *plain2000
            hint: *plain2000
            element:
              $ref: "#/$defs/element"
              properties: {type: {enum: [plain_text_input, number_input, static_select, radio_buttons, checkboxes]}}
            optional: *flag
            dispatch_action: *flag
          additionalProperties: false
      - if: {properties: {type: {const: image}}}
        then:
          required: [image_url, alt_text]
          properties: {<<: *block, image_url: *url, alt_text: &alt {<<: *words, maxLength: 2000}, title: *plain2000}
          additionalProperties: false
      - if: {properties: {type: {const: rich_text}}}
        then:
          required: [elements]
          properties:
            <<: *block
            elements: &richParts {type: array, minItems: 1, items: {$ref: "#/$defs/richPart"}}
          additionalProperties: false
      - if: {properties: {type: {const: markdown}}}
        then:
          required: [text]
          properties: {<<: *block, text: *words}
          additionalProperties: false
      - if: {properties: {type: {const: table}}}
        then:
          required: [rows]
          properties:
            <<: *block
            column_settings:
              type: array
              maxItems: 20
              items:
                type: object
                properties: {align: {enum: [left, center, right]}, is_wrapped: *flag}
                additionalProperties: false
            rows:
              type: array
              minItems: 1
              maxItems: 100
              items: {type: array, minItems: 1, maxItems: 20, items: {$ref: "#/$defs/cell"}}
          additionalProperties: false
      - if: {properties: {type: {const: plan}}}
        then:
          required: [title]
          properties: {<<: *block, title: *words, tasks: {type: array, maxItems: 50, items: {$ref: "#/$defs/task"}}}
          additionalProperties: false
      - if: {properties: {type: {const: task_card}}}
        then: {$ref: "#/$defs/task"}

  task:
    type: object
    required: [task_id, title, status]
    properties:
      type: {const: task_card}
      block_id: *id
      task_id: *name
      title: *words
      status: {enum: [pending, in_progress, complete, error]}
      details: &taskText {$ref: "#/$defs/block", properties: {type: {const: rich_text}, elements: {maxItems: 1}}}
      output: *taskText
    additionalProperties: false

  cell:
    type: object
    required: [type]
    if: {properties: {type: {const: raw_text}}}
    then:
      required: [text]
      properties: {type: true, text: *words}
      additionalProperties: false
    else:
      required: [elements]
      properties: {type: {enum: [rich_text]}, elements: *richParts}
      additionalProperties: false

  # Rich text

  richPart:
    type: object
    required: [type, elements]
    properties:
      type: {enum: [rich_text_section, rich_text_quote, rich_text_preformatted, rich_text_list]}
    allOf:
      - if: {properties: {type: {const: rich_text_section}}}
        then:
          properties: &part
            type: true
            elements: {type: array, minItems: 1, items: {$ref: "#/$defs/richSpan"}}
          additionalProperties: false
      - if: {properties: {type: {const: rich_text_quote}}}
        then:
          properties: {<<: *part, border: &border {enum: [0, 1]}}
          additionalProperties: false
      - if: {properties: {type: {const: rich_text_preformatted}}}
        then:
          properties: {<<: *part, border: *border, language: *id}
          additionalProperties: false
      - if: {properties: {type: {const: rich_text_list}}}
        then:
          required: [style]
          properties:
            type: true
            elements:
              type: array
              minItems: 1
              items: {$ref: "#/$defs/richPart", properties: {type: {enum: [rich_text_section]}}}
            style: {enum: [bullet, ordered]}
            indent: {type: integer, minimum: 0, maximum: 8}
            offset: {type: integer, minimum: 0, maximum: 2147483647}
            border: *border
          additionalProperties: false

  richSpan:
    type: object
    required: [type]
    properties:
      type: {enum: [text, link, user, usergroup, channel, broadcast, emoji, date]}
      style:
        type: object
        properties: {bold: *flag, italic: *flag, strike: *flag, code: *flag, underline: *flag}
        additionalProperties: false
    allOf:
      - if: {properties: {type: {const: text}}}
        then:
          required: [text]
          properties: {type: true, style: true, text: *words}
          additionalProperties: false
      - if: {properties: {type: {const: link}}}
        then:
          required: [url]
          properties: {type: true, style: true, url: *url, text: {type: string}, unsafe: *flag}
          additionalProperties: false
      - if: {properties: {type: {const: user}}}
        then:
          required: [user_id]
          properties: {type: true, style: true, user_id: *name}
          additionalProperties: false
      - if: {properties: {type: {const: usergroup}}}
        then:
          required: [usergroup_id]
          properties: {type: true, style: true, usergroup_id: *name}
          additionalProperties: false
      - if: {properties: {type: {const: channel}}}
        then:
          required: [channel_id]
          properties: {type: true, style: true, channel_id: *name}
          additionalProperties: false
      - if: {properties: {type: {const: broadcast}}}
        then:
          required: [range]
          properties: {type: true, style: true, range: {enum: [here, channel, everyone]}}
          additionalProperties: false
      - if: {properties: {type: {const: emoji}}}
        then:
          required: [name]
          properties: {type: true, style: true, name: *name, unicode: *id, skin_tone: {type: integer, minimum: 0, maximum: 6}}
          additionalProperties: false
      - if: {properties: {type: {const: date}}}
        then:
          required: [timestamp, format]
          properties: {type: true, style: true, timestamp: {type: number}, format: {<<: *long, minLength: 1}, fallback: *long, url: *long}
          additionalProperties: false

  # Elements. The block that holds one says which types it may have.

  confirm: &confirm
    type: object
    required: [title, text, confirm, deny]
    properties: {title: *plain100, text: *text300, confirm: *plain30, deny: *plain30, style: *style}
    additionalProperties: false

  menuOption: &menuOption
    type: object
    required: [value, text]
    properties: &option {value: {<<: *words, maxLength: 150}, text: *plain75, description: *plain75}
    additionalProperties: false
  overflowOption: &overflowOption
    <<: *menuOption
    properties: {<<: *option, url: *long}
  listedOption: &listedOption
    <<: *menuOption
    properties: {<<: *option, text: *text75, description: *text75}
  listedOptions: &listedOptions {type: array, minItems: 1, maxItems: 10, items: *listedOption}

  wholeNumber: &whole {pattern: '^(-?\d+)?$'}
  decimalNumber: &decimal {<<: *long, pattern: '^(-?(\d+|\d*\.\d+))?$'}

  element:
    type: object
    required: [type]
    allOf:
      - if: {properties: {type: {const: image}}}
        then:
          required: [image_url, alt_text]
          properties: {type: true, image_url: *url, alt_text: *alt}
          additionalProperties: false
      - if: {properties: {type: {const: button}}}
        then:
          required: [text]
          properties:
            <<: &control {type: true, action_id: *id, confirm: *confirm}
            text: *plain75
            value: {<<: *words, maxLength: 2000}
            url: *url
            accessibility_label: {type: string, maxLength: 75}
            style: *style
          additionalProperties: false
      - if: {properties: {type: {const: overflow}}}
        then:
          required: [options]
          properties:
            <<: *control
            options: {type: array, minItems: 1, maxItems: 5, items: *overflowOption}
          additionalProperties: false
      - if: {properties: {type: {const: static_select}}}
        then:
          required: [options]
          properties:
            <<: *control
            options: {type: array, minItems: 1, maxItems: 100, items: *menuOption}
            initial_option: *menuOption
            placeholder: *plain150
            focus_on_load: *flag
          additionalProperties: false
      - if: {properties: {type: {const: radio_buttons}}}
        then:
          required: [options]
          properties: {<<: *control, options: *listedOptions, initial_option: *listedOption, focus_on_load: *flag}
          additionalProperties: false
      - if: {properties: {type: {const: checkboxes}}}
        then:
          required: [options]
          properties: {<<: *control, options: *listedOptions, initial_options: *listedOptions, focus_on_load: *flag}
          additionalProperties: false
      - if: {properties: {type: {const: plain_text_input}}}
        then:
          properties:
            <<: &typed
              type: true
              action_id: *id
              placeholder: *plain150
              focus_on_load: *flag
              dispatch_action_config:
                type: object
                properties: {trigger_actions_on: {type: array}}
                additionalProperties: false
            multiline: *flag
            min_length: {type: integer, minimum: 0}
            max_length: {type: integer, minimum: 1, maximum: 3000}
            initial_value: *long
          additionalProperties: false
      - if: {properties: {type: {const: number_input}}}
        then:
          required: [is_decimal_allowed]
          properties: {<<: *typed, is_decimal_allowed: *flag, initial_value: *decimal, min_value: *decimal, max_value: *decimal}
          additionalProperties: false
          if: {properties: {is_decimal_allowed: {const: false}}}
          then:
            properties: {initial_value: *whole, min_value: *whole, max_value: *whole}
