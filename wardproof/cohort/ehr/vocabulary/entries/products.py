"""The words that the name of a dose may have beside its drug. Any other makes it a question."""

BESIDE_A_DRUG = {
    "strength": """
        g gm gr gram mg milligram mcg ug μg microgram ng kg l ml cc unit unt u iu mu mmu million
        meq mmol m min minute h hr hour ds ss double quad single strength std standard conc concn
        concentrated concentration
    """,
    "salt": """
        hcl hydrochloride sodium sod so na disodium potassium pot k calcium sulfate sulphate sulf
        bitartrate bitart tartrate acid phosphate phos lactobionate lactobion lact ethylsuccinate
        stearate succinate palmitate hyclate monohydrate monohyd mono trihydrate macrocrystal
        macro proxetil axetil fosamil medocaril mesylate tosylate acetate tromethamine meglumine
        benzathine base liposomal liposome lipid complex deoxycholate conventional usp
    """,
    "form": """
        injection injectable inj ij inject solution soln sol solr solutab suspension susp susr
        liquid liq syrup elixir powder pwd pdr reconstituted recon reconstitution concentrate
        ointment oint lotion drop spray suppository supp chewable chew coated film er xr xl sr dr
        ec extended delayed release premix premixed prmx pmx rtu rt frozen compounded cmpd pf
        preservative free generic nf pediatric peds adult neonatal
    """,
    "container": """
        bag minibag mini plus mbp vial mate amp ampule ampoule syringe syr prefilled bottle pack
        packet each ea flex plas cont container duplex galaxy addvantage advantage adv add vantage
        viaflex pb piggy back pgbk ivpb send repackage repackaged
    """,
    "carrier": """
        dextrose dext dex glucose ns nss nacl chloride chlor chl saline normal water sterile sw swfi
        iso os osm osmot osmotic lr lactated ringer diluent additive
    """,
    "way of giving": """
        push bolus continuous intermittent infus inf gtt intraven intravenously intramuscularly
        orally enteral mouth ng tube top central peripheral line titratable load loading once stat
        daily bid tid qid prn every day week weekly then divided preop maintenance
    """,
    "rest of a name": """
        b v vk pip piperacil taz tazo tazob tazobactam sulb sulbactam amox amoxi clav amoxiclav
        clavulanate clavulanic ceftaz avibactam vaborbactam cilastatin relebactam dalfopristin
        sulfamethoxazole tmp trimeth co bacitracin nor norepineph epi neo synephrine
    """,
    "brand": """
        amoxil moxatag principen nallpen bactocill timentin duricef omnicef suprax vantin ceftin
        cefzil mefoxin cefotan fetroja doribax vabomere recarbrio amikin garamycin nebcin tobi
        zemdri baxdela floxin biaxin erythrocin ery ees vibramycin doxy doryx monodox periostat
        minocin xerava nuzyra dalvance orbactiv kimyrsa vibativ firvanq sivextro coly mycin dificid
        monurol synercid rifadin abelcet fungizone cresemba sporanox noxafil zovirax vistide
        foscavir cytovene rapivab biorphen vazculep intropin vigamox ciloxan iquix zirgan tobrex
        polytrim neosporin
    """,
    "joining word": "in and with for of per by as x",
}
